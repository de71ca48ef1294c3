// A model with sandboxes as its tools, through OpenAI's Responses. The task is the first argument.
import { openToolkit } from 'hutch'
import OpenAI from 'openai'

await using toolkit = await openToolkit({ template: 'base' })
const { tools, answer } = toolkit.openaiResponses
const client = new OpenAI()
const input: OpenAI.Responses.ResponseInput = [{ role: 'user', content: process.argv[2] ?? 'Which Linux do you have?' }]

for (;;) {
  const reply = await client.responses.create({ model: 'gpt-5.5', tools, input })
  const results = await answer(reply)
  if (results.length === 0) {
    console.log(reply.output_text)
    break
  }
  input.push(...reply.output.filter((item) => item.type === 'reasoning' || item.type === 'function_call'), ...results)
}
