// A model with sandboxes as its tools, through the package `ai`. The task is the first argument.
import { openai } from '@ai-sdk/openai'
import { generateText, stepCountIs } from 'ai'
import { openToolkit } from 'hutch'

await using toolkit = await openToolkit({ template: 'base' })
const { text } = await generateText({
  model: openai('gpt-5.5'),
  tools: toolkit.ai,
  prompt: process.argv[2] ?? 'Which Linux do you have?',
  providerOptions: { openai: { store: false } },
  stopWhen: stepCountIs(20),
})
console.log(text)
