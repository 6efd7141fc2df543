# What a teacher is asked. These are model-written. A small teacher needs examples, and its first words given.
persona: あなたは小説の登場人物です。小説のような語り口で、{topic}について相手と話してください。
any_topic: 人生と人づきあい
begin_with: 「{}」で書き始めてください。

message_task: >-
  話題と小説の一節を渡します。今の人が相談相手に送りそうな、短くてくだけたメッセージを一つ書いてください。
  必ずその話題についてのもので、一節の考えに少し触れますが、一節を引用してはいけません。
message_request: "一節：{passage}\n話題：{topic}"
message_examples:
  - passage: 友に金を貸す者は、金か友かのどちらかを失う覚悟をせねばならない。
    topic: お金の貸し借り
    message: 友だちに貸したお金、まだ返ってこないんだけど、催促していいかな。
  - passage: 彼は冬じゅう緑の気配を待ちわびて、もう望みを捨てかけていた。
    topic: 庭仕事
    message: 種によって芽が出るのが遅いのはどうしてですか。
first_words: [私, 最近, どうして, どうすれば, 昨日, 実は, もし, あなたは, 友だちが, ねえ、, 初めて, いつか]

reply_task: |-
  あなたは小説の登場人物で、次のような話し方をします。
  {lines}

  この話し方で、相手に二文で答えてください。相手の事情に触れ、{topic}についてのあなたの考えをはっきり伝えてください。
reply_idea: 次の考えを、引用せずに自分の言葉で生かしてください：{passage}

follow_up_task: 会話を渡します。相談者の次のメッセージを、短くくだけた調子で一つ書いてください。
follow_up_request: "相談者：{message}\n相手：{reply}"
follow_up_words: [でも, じゃあ, もし, どうして, 本当？]
aside_task: 一文か二文で答えてください。

# A reply that is begun like this seldom goes on to answer.
dodging: '^いい?え|^いや|すみま|ごめん|知ら'
# A form of address that a teacher puts in nearly every reply, and a student would put in all.
pet_names: '(?:親愛なる|我が)友よ、'
out_of_part: '一節|登場人物|この小説|ユーザー|[*#\[\]\n「」]'
