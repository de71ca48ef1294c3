// Turns that this tab runs. A session runs only while a client holds it, so each goes on from view to view, and ends with the tab.
import type { HoldMessage } from '../../protocol/api.js'
import { HutchError } from '../../protocol/errors.js'
import type { QueuedMessage, TurnRequest } from '../../protocol/turn-api.js'
import { call, linesIn, path, send, stream } from '../api/client.js'
import { toast } from '../ui/toasts.js'

type Prompt = Pick<TurnRequest, 'prompt' | 'attachments' | 'queuedId'>

/** Each takes two of the six connections that a browser has to a host. */
let isRunning = false

addEventListener('beforeunload', (event) => isRunning && event.preventDefault())

/** Resolves once it has begun. Its events come as news, like those of any other. */
export async function beginTurn(id: string, prompt: Prompt): Promise<void> {
  if (isRunning)
    throw new HutchError('busy', 'This tab runs a turn already.', 'Wait for it, or use the CLI for a further one.')
  isRunning = true
  const [at, hold] = [path`/sessions/${id}`, new AbortController()]
  const release = (): void => {
    hold.abort()
    isRunning = false
  }
  try {
    await new Promise<void>((resolve, reject) => {
      const onData = (message: HoldMessage): unknown => 'holdId' in message && resolve()
      stream('POST', `${at}/holds`, { signal: hold.signal, onData }).catch(reject)
    })
    void carryOn(at, await post(at, prompt))
      .catch(toast)
      .finally(release)
  } catch (error) {
    release()
    throw error
  }
}

const post = (at: string, prompt: Prompt): Promise<Response> =>
  send('POST', `${at}/turns`, { json: { ...prompt, variables: {}, askHosts: true } })

/** To its end, and unless it was stopped or has failed, through what has been queued meanwhile. */
async function carryOn(at: string, turn: Response): Promise<void> {
  let isCompleted = false
  for await (const lines of linesIn(turn))
    isCompleted ||= lines.some((line) => JSON.parse(line).data?.reason === 'completed')
  const [next] = isCompleted ? await call<QueuedMessage[]>('GET', `${at}/messages`) : []
  if (next) await carryOn(at, await post(at, { prompt: next.text, queuedId: next.id }))
}
