import { spawn } from 'node:child_process'
import { EventEmitter } from 'node:events'
import type { Readable, Writable } from 'node:stream'

// The sandbox is the boundary. Chromium's own needs namespaces, which a guest need not have.
const FLAGS = [
  ...[
    '--remote-debugging-pipe',
    '--no-sandbox',
    '--no-zygote',
    '--in-process-gpu',
    '--disable-gpu',
    '--disable-dev-shm-usage',
  ],
  ...[
    '--disable-background-networking',
    '--disable-site-isolation-trials',
    '--hide-scrollbars',
    '--window-size=1280,800',
  ],
]

interface Message {
  id?: number
  method?: string
  params?: unknown
  result?: unknown
  error?: { message: string }
}

/** A Chromium of its own, spoken to in the DevTools protocol. Its events are emitted by their names. */
export class DevTools extends EventEmitter {
  isAlive = true
  readonly #input: Writable
  readonly #waiting = new Map<number, (reply: Message) => void>()
  readonly kill: () => void
  #lastId = 0

  constructor() {
    super()
    const proxy = process.env.http_proxy ? [`--proxy-server=${process.env.http_proxy}`] : []
    const child = spawn('chromium-headless-shell', [...FLAGS, ...proxy], {
      stdio: ['ignore', 'inherit', 'inherit', 'pipe', 'pipe'],
    })
    this.kill = () => child.kill('SIGKILL')
    this.#input = (child.stdio[3] as Writable).on('error', () => {})
    let unfinished = ''
    ;(child.stdio[4] as Readable).setEncoding('utf8').on('data', (text: string) => {
      const messages = text.split('\0')
      messages[0] = unfinished + messages[0]
      unfinished = messages.pop() ?? ''
      for (const message of messages) this.#receive(JSON.parse(message))
    })
    child.on('exit', () => {
      this.isAlive = false
      for (const id of this.#waiting.keys())
        this.#receive({ id, error: { message: 'The browser has ended. The next command starts another.' } })
    })
  }

  async call<Result>(method: string, params: object = {}, sessionId?: string): Promise<Result> {
    if (!this.isAlive) throw new Error('The browser has ended. The next command starts another.')
    const id = ++this.#lastId
    this.#input.write(`${JSON.stringify({ id, method, params, sessionId })}\0`)
    const { result, error } = await new Promise<Message>((resolve) => this.#waiting.set(id, resolve))
    if (error) throw new Error(error.message)
    return result as Result
  }

  #receive(message: Message): void {
    if (message.id === undefined) return void this.emit(message.method ?? '', message.params)
    this.#waiting.get(message.id)?.(message)
    this.#waiting.delete(message.id)
  }
}
