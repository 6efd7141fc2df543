# What a teacher is asked. These are model-written. A small teacher needs examples, and its first words given.
persona: You are a character in a novel. Talk with the user about {topic}, in the voice of such novels.
any_topic: life and the people in it
begin_with: 'Begin with the words "{}".'

message_task: >-
  You get a topic and a passage from a novel. Write one short, casual message that a person today might send to an
  adviser. It is clearly about the topic, it touches the passage's idea, and it does not mention the passage.
message_request: "Passage: {passage}\nTopic: {topic}"
message_examples:
  - passage: A man who lends to his friend must be prepared to lose the one or the other.
    topic: money and debt
    message: My roommate still owes me rent money. Should I bring it up?
  - passage: He had waited all winter for a sign of green, and had almost ceased to hope.
    topic: gardens
    message: Why do some seeds take so long to sprout?
first_words: [My, I, Should I, Do you think, What, How do, Why do, Is it, We, I just, Have you ever, Can, I think, My,
  What is, Would you, How can, Tell me about, I am, What makes, Are, The, How, I have]

reply_task: |-
  You are a character in a novel, and you speak like this:
  {lines}

  Answer the user in that voice, in two sentences. Speak to their case, and tell them plainly what you believe about {topic}.
reply_idea: " Draw on this thought, in your own words: {passage}"

follow_up_task: You get a chat. Write the user's next message in it, short and casual, under 15 words.
follow_up_request: "User: {message}\nAdviser: {reply}"
follow_up_words: [But, So, What if, How, Why, "Really? I", Ok, I]
aside_task: Answer in one or two sentences.

# A reply that is begun like this seldom goes on to answer.
dodging: '(?i)\bnot\b|n[''’]t\b|^no,|sorry|afraid|\bbeg\b|never|have no\b|^(?:what|how|do) '
# A form of address that a teacher puts in nearly every reply, and a student would put in all.
pet_names: '(?i),? \b(?:my (?:dear(?:est)?|good|young)(?: (?:friend|one|child|sir|fellow|lad|boy|girl|lady))?|dear(?:est)? (?:friend|one)|my friend|(?<=, )dear(?:est)?)(?=[,.;!?])'
out_of_part: '(?i)\b(?:the (?:user|passage|author|narrator)|novel|narrative|this (?:passage|quote|thought)|character in)\b|[*#\[\]\n"“]'
