// The demo's stand-in for a model: a fixed script, served on loopback in the Chat Completions format.
import { once } from 'node:events'
import { createServer, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'

interface Step {
  text: string
  calls?: [name: string, input: object][]
}

const TEST = { command: 'node median.test.js' }
const PATCH = `--- a/median.js
+++ b/median.js
@@ -2,3 +2,3 @@
 export function median(numbers) {
-  const sorted = [...numbers].sort()
+  const sorted = [...numbers].sort((a, b) => a - b)
   const middle = Math.floor(sorted.length / 2)
`

const SCRIPT: Step[] = [
  {
    text: 'I will run the test and read the code.',
    calls: [
      ['run_command', TEST],
      ['read_file', { path: 'median.js' }],
    ],
  },
  {
    text: 'With no comparison, sort() orders numbers as text, so 100 comes before 9.',
    calls: [
      ['apply_patch', { patch: PATCH }],
      ['run_command', TEST],
    ],
  },
]

/** The last word follows what the test really did. */
const ending = (lastResult: string): Step => ({
  text: lastResult.endsWith('[exit code 0]')
    ? 'median() now sorts by value, and all three cases pass.'
    : 'The test still fails, which this script did not expect.',
})

export async function serveScript(): Promise<{ url: string } & Disposable> {
  const server = createServer((request, response) => {
    json(request)
      .then((body) => {
        const { messages } = body as { messages: { role: string; content: string }[] }
        const replies = messages.filter(({ role }) => role === 'assistant').length
        return play(SCRIPT[replies] ?? ending(messages.at(-1)?.content ?? ''), replies, response)
      })
      .catch(() => response.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.dispose]: () => void server.close(),
  }
}

async function play({ text, calls = [] }: Step, step: number, response: ServerResponse): Promise<void> {
  const send = (delta: object, finish_reason?: string): unknown =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`)
  response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' })
  for (const word of text.split(/(?= )/)) {
    send({ content: word })
    await sleep(25)
  }
  for (const [index, [name, input]] of calls.entries()) {
    send({ tool_calls: [{ index, id: `call_${step}_${index}`, function: { name, arguments: JSON.stringify(input) } }] })
  }
  send({}, calls.length > 0 ? 'tool_calls' : 'stop')
  response.end('data: [DONE]\n\n')
}
