# The method of Lin et al., "Using fiction to enhance topic-specific conversation generation": all the narration as
# single-party sessions, mixed with dialogue, in a prefix LM. The paper gives no N, session length or ratio.
styles: [narration]
min_words: 12
max_turns: 8
keep: 1.0
fiction_share: 0.5
min_reply_words: 0
responsive_share: 1.0
context_turns: 0
strength: 1.0
context: bidirectional
