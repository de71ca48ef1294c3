// A model with sandboxes as its tools, through Anthropic's SDK. The task is the first argument.
import Anthropic from '@anthropic-ai/sdk'
import { openToolkit } from 'hutch'

await using toolkit = await openToolkit({ template: 'base' })
const { tools, answer } = toolkit.anthropic
const client = new Anthropic()
const messages: Anthropic.MessageParam[] = [{ role: 'user', content: process.argv[2] ?? 'Which Linux do you have?' }]

for (;;) {
  const reply = await client.messages.create({ model: 'claude-sonnet-4-6', max_tokens: 4096, tools, messages })
  const results = await answer(reply)
  if (results.length === 0) {
    for (const block of reply.content) if (block.type === 'text') console.log(block.text)
    break
  }
  messages.push({ role: 'assistant', content: reply.content }, ...results)
}
