// A model with sandboxes as its tools, through OpenAI's Chat Completions. The task is the first argument.
import { openToolkit } from 'hutch'
import OpenAI from 'openai'

await using toolkit = await openToolkit({ template: 'base' })
const { tools, answer } = toolkit.openaiChat
const client = new OpenAI()
const messages: OpenAI.ChatCompletionMessageParam[] = [
  { role: 'user', content: process.argv[2] ?? 'Which Linux do you have?' },
]

for (;;) {
  const reply = (await client.chat.completions.create({ model: 'gpt-5.5', tools, messages })).choices[0]?.message
  if (!reply?.tool_calls?.length) {
    console.log(reply?.content)
    break
  }
  messages.push(reply, ...(await answer(reply)))
}
