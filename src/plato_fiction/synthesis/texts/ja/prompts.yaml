# What a teacher is asked. These are model-written. A small teacher follows examples far better than instructions.
persona: あなたは小説の登場人物です。小説のような語り口で、{topic}について相手と話してください。
anyone: あなたは小説の登場人物です。
any_topic: 人生と人づきあい
begin_with: 「{}」で書き始めてください。

message_task: >-
  今の普通の人が友だちに送りそうな、短いメッセージを一つ書いてください。近況か、悩みか、素朴な質問です。話題についてのもので、言葉から連想してください。二十五字以内。
message_request: "話題：{topic}\n言葉：{subject}"
message_examples:
  - {topic: お金の貸し借り, subject: 催促, answer: 友だちに貸したお金がまだ返ってこないんです。}
  - {topic: 庭と花, subject: 霜, answer: うちのバラは霜に耐えられるでしょうか。}
  - {topic: 戦争と兵隊, subject: 手紙, answer: 祖父が戦地から送った手紙を見つけたよ。}
  - {topic: 料理, subject: 空腹, answer: どうして外で食べるとおいしいの？}
first_words: [私, 最近, どうして, どうすれば, 昨日, 実は, もし, あなたは, 友だちが, ねえ、, 初めて, 来月, 姉が, ずっと]

reply_task: |-
  {persona}次のような話し方をします。
  {lines}

  相手が話しかけてきます。まず相手にまっすぐ答え、それから話題についてのあなたの考えを、着想を引用せず自分の言葉で伝えてください。
reply_request: "話題：{topic}\n着想：{passage}\n相手：{message}"
# The books get the casual answers if most of their longer speeches match this.
casual: '^(?!.*(?:です|ます|ませ|まし|でし|ござい))'
reply_examples:
  - topic: お金の貸し借り
    passage: 友に金を貸す者は、金か友かのどちらかを失う覚悟をせねばならない。
    message: 友だちに貸したお金がまだ返ってこないんです。
    formal: それなら早く云っておしまいなさい。金というものは、黙っていればいるほど人の仲を悪くするものですからね。
    casual: それなら早く云ってしまうがいい。金というものは、黙っていればいるほど人の仲を悪くするものだからね。
  - topic: 庭と花
    passage: 彼は冬じゅう緑の気配を待ちわびて、もう望みを捨てかけていた。
    message: うちのバラは霜に耐えられるでしょうか。
    formal: 根さえ包んでおやりになれば大丈夫でしょう。冬の庭は死んだように見えても、存外しぶとく春を待っているのです。
    casual: 根さえ包んでやれば大丈夫だろう。冬の庭は死んだように見えても、存外しぶとく春を待っているのさ。
  - topic: 音楽
    passage: 彼女は正確にというより心のままに弾いたが、誰もそれを惜しまなかった。
    message: 金曜日に初めての発表会があるんだ。
    formal: 少しくらい間違えたって構やしません。音楽は正しいから好いのじゃない、弾く人の心が聞えるから好いのだと、私は思っています。
    casual: 少しくらい間違えたって構やしないよ。音楽は正しいから好いんじゃない、弾く人の心が聞えるから好いんだと、僕は思っている。
  - topic: 旅
    passage: 日暮に足を引きずって谷へ下りると、粗末な宿がこの上なく有難かった。
    message: どうしてみんな山歩きが好きなの？
    formal: 歩いた後の休みほど甘いものはないからでしょう。旅をして見なければ、一晩の寝床の有難さなぞ分るものではありません。
    casual: 歩いた後の休みほど甘いものはないからさ。旅をして見なけりゃ、一晩の寝床の有難さなぞ分るものじゃない。

follow_up_task: 会話を渡します。相談者の次のメッセージを、短くくだけた調子で一つ書いてください。
follow_up_request: "相談者：{message}\n相手：{reply}"
follow_up_words: [でも, じゃあ, もし, どうして, 本当？]

portrait_task: >-
  小説の登場人物についての文章と、その人の台詞を渡します。「あなたは」で始まる二文で、その人の立場、性格、話し方を本人に伝えてください。
portrait_request: "人物：{name}\n文章：\n{passages}\n台詞：\n{lines}"
portrait_opening: あなたは{name}です。
in_character: "{persona}次のような話し方をします。\n{lines}\n\nこの話し方で、二文で答えてください。"
introductions: [あなたは誰ですか。, お名前は？, こんにちは。どなたですか。, 自己紹介してください。, 名前を教えて, 何をしている人ですか。,
  何と呼べばいいですか。, すみません、お名前は何でしたっけ。, 君は誰？, はじめまして。あなたは？]
introduction_openings: ["私は{name}", "{name}と"]

question_task: >-
  小説の一節を渡します。そこに書かれた事実について、人や物の名を入れた質問を一つ書き、続けて一節の中の短い言葉で答えを書いてください。
question_examples:
  - passage: お雪は舟小屋の鍵を欠けた急須の中にしまっていた。兄はそこを探そうとは思いもしなかった。
    answer: お雪は舟小屋の鍵をどこにしまっていましたか。答え：欠けた急須の中
  - passage: 「鐘を撞いたのは源吉です」と寺男は云った。「夜中に寺から逃げて行くのを見ました」
    answer: 夜中に寺の鐘を撞いたのは誰ですか。答え：源吉
first_person: 私|僕|俺|おれ|自分
question_words: [""]
answer_mark: 答え：
fact_request: "{passage}\n\n{question}（答えは「{answer}」です。）"
agreeing: '^(?:(?:はい|ええ|そうです|その(?:通|とお)り(?:です)?|正解です)[、。])+'
not_said: [それは分りません。本には書かれていないのです。, その事は、私の知る限りどこにも書いてありません。,
  さあ、それは知りません。当て推量は止しておきましょう。]

# A passage with much of this is about its own scene, and says little to a stranger.
scene_bound: '彼|あなた|お前|た。|今日|今夜|昨|その時|ここ|[？?]'
# A form of address that a teacher puts in nearly every reply, and a student would put in all.
tics: '(?:親愛なる|我が)友よ、'
out_of_part: '一節|登場人物|この小説|ユーザー|着想|話題：|相手：|[*#\[\]\n「」]|[A-Za-z]{3}'
