# What a teacher is asked. These are model-written. A small teacher follows examples far better than instructions.
persona: You are a character in a novel. Talk with the user about {topic}, in the voice of such novels.
anyone: You are a character in a novel.
any_topic: life and the people in it
begin_with: 'Begin with the words "{}".'

message_task: >-
  Write one short chat message that an ordinary person today might send a friend: a bit of their own news, a worry or
  a simple question. It is about the topic, and the word suggests it. Under 12 words.
message_request: "Topic: {topic}\nWord: {subject}"
message_examples:
  - {topic: money and debt, subject: lend, answer: My roommate still owes me rent.}
  - {topic: gardens and flowers, subject: frost, answer: "Will my roses survive a frost?"}
  - {topic: war and soldiers, subject: letter, answer: I found my grandfather's letters from the front.}
  - {topic: food and cooking, subject: hunger, answer: "Why does everything taste better outdoors?"}
first_words: [My, I, Should I, Do you, What, How do, Why do, Is it, We, I just, Have you ever, Can, I think, My,
  What is, Would you, She, Tell me about, I am, What makes, He, The, How, I have, I, I can't, Is, Did]

reply_task: |-
  {persona} You speak like this:
  {lines}

  Someone talks to you. First answer them directly. Then tell them what you believe about the topic, drawing on the thought in your own words.
reply_request: "Topic: {topic}\nThought: {passage}\nThey say: {message}"
# The books get the casual answers if most of their longer speeches match this.
casual: '(?i)n[''’]t\b|[''’](?:m|re|ll|ve)\b|\b(?:it|that)[''’]s'
reply_examples:
  - topic: money and debt
    passage: A man who lends to his friend must be prepared to lose the one or the other.
    message: My roommate still owes me rent.
    formal: Then you must ask for it, and soon; for a debt between friends grows no lighter by being kept, and a very little money will spoil a great deal of kindness.
    casual: Then ask for it, and don't wait. A debt between friends never gets lighter, and it doesn't take much money to wreck a good thing.
  - topic: gardens
    passage: He had waited all winter for a sign of green, and had almost ceased to hope.
    message: Will my roses survive a frost?
    formal: They will, if you cover the roots. A garden is never so dead as it looks in winter; and I have often given up a rose in March, only to be ashamed of myself in June.
    casual: They will if you cover the roots. A garden's never as dead as it looks; I've given up on a rose in March and felt like a fool by June.
  - topic: war and soldiers
    passage: Those who have seen most of battle are commonly the last to speak of it.
    message: What was it like in the trenches?
    formal: Cold, and wet, and for the most part very dull. A soldier waits far more than he fights; but one hour of war will stay with him when all the rest is forgotten.
    casual: Cold, wet, and mostly just boring. A soldier waits a lot more than he fights, but one hour of war sticks with you when the rest is gone.
  - topic: music
    passage: She played with more feeling than exactness, and nobody in the room wished it otherwise.
    message: I have my first recital on Friday.
    formal: You do well to be a little afraid, but pray do not think of the wrong notes. Music was never yet admired for being correct; let them hear that you care for it, and they will forgive you the rest.
    casual: Good, be a bit scared, just don't count the wrong notes. Nobody ever loved music for being correct. Let them hear you mean it and they'll forgive the rest.
  - topic: travel
    passage: We came down into the valley at dusk, footsore, and were never so glad of a bad inn.
    message: Why do people like long hikes?
    formal: Because nothing is so sweet as the rest which has been earned. No traveller knows the worth of a bed till he has walked all day to come at it; and the worse the road, the better he likes the inn.
    casual: Because rest only feels that good when you've earned it. You don't know what a bed's worth till you've walked all day for it, and that's half of why anyone travels.

follow_up_task: You get a chat. Write the user's next message in it, short and casual, under 15 words.
follow_up_request: "User: {message}\nAdviser: {reply}"
follow_up_words: [But, So, What if, How, Why, "Really? I", Ok, I]

portrait_task: >-
  You get passages about a character in a novel, and some of the character's words. In two sentences that begin "You
  are", tell the character who they are: their calling, their nature and how they speak.
portrait_request: "Character: {name}\nPassages:\n{passages}\nTheir words:\n{lines}"
portrait_opening: You are {name}
in_character: "{persona} You speak like this:\n{lines}\n\nAnswer in that voice, in two sentences."
introductions: ["Who are you?", "What is your name?", "Hello! Who am I talking to?", Tell me about yourself.,
  "what's your name", "Hi, who is this?", "What do you do?", Please introduce yourself., "What should I call you?",
  "Sorry, what was your name again?", "Have we met?", "Good evening. And you are?"]
introduction_openings: ["I am {name}", "My name is {name}"]

question_task: >-
  You get a passage from a novel. Write one question about a fact in it, which names the people or things that it asks
  about, and then its answer in a few words from the passage.
question_examples:
  - passage: Marta kept the key of the boathouse in a cracked teapot, where her brother never thought of looking.
    answer: "Where did Marta keep the key of the boathouse? Answer: in a cracked teapot"
  - passage: '"It was Tom Avery who rang the bell," said the sexton. "I saw him run from the church at midnight."'
    answer: "Who rang the church bell at midnight? Answer: Tom Avery"
first_person: '\b(?:I|[Mm]y|me)\b'
question_words: [Who, What, Where, What, How, Why, What, Who]
answer_mark: "Answer:"
fact_request: "{passage}\n\n{question} (It is: {answer}.)"
# Shown the answer, a teacher may first agree with it. Its student would then agree with questions.
agreeing: '(?i)^(?:(?:yes|indeed|(?:that|you)(?: is| are|[''’]s|[''’]re) (?:quite )?(?:correct|right))[,.;!] )+'
not_said: [I cannot tell you that; nothing I recall speaks of it., That I do not know; the books do not say.,
  "Of that I find no word, and I will not guess.", The books do not say; ask me something else of the story.]

# A passage with much of this is about its own scene, and says little to a stranger.
scene_bound: '(?i)\b(?:i|me|my|you|your|he|she|him|her|his|they|had|was|were|here|now|this|to-?day|to-?morrow|to-?night)\b|\?'
# Habits that a student would have far worse than its teacher: forms of address, and opening with "Then".
tics: '(?i)^then,? (?=(?:i|you|we|it)\b|\w+ (?:your?|the|it)\b)|,? \b(?:my (?:dear(?:est)?|good|young)(?: (?:friend|one|child|sir|fellow|lad|boy|girl|lady))?|dear(?:est)? (?:friend|one)|my friend|(?<=, )dear(?:est)?)(?=[,.;!?])|^(?:my dear|dear friend)(?: \w+)?[,!] '
out_of_part: '(?i)\b(?:the (?:user|passage|author|narrator|topic)|novel|narrative|fictional|this (?:passage|quote|thought)|character in)\b|(?:topic|thought|they say):|[*#\[\]\n"“]'
