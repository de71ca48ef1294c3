// Telegram's Bot API on loopback, and the users on its other side. It refuses what the real one refuses.
import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { afterAll } from 'vitest'

export class Refusal extends Error {
  constructor(
    readonly status: number,
    description: string,
    readonly parameters?: object,
  ) {
    super(description)
  }
}

export const badRequest = (why: string) => new Refusal(400, `Bad Request: ${why}`)
export const conflict = () => new Refusal(409, 'Conflict: terminated by other getUpdates request')
export const tooMany = (seconds: number) =>
  new Refusal(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds })

const TAGS = /^(b|i|u|s|code|pre|blockquote|code class="language-[^"<>]+"|a href="[^"<>]+")$/
const ENTITIES = { '&lt;': '<', '&gt;': '>', '&amp;': '&', '&quot;': '"' }

/** What a reader sees of a message. It throws if Telegram would not take it. */
export function shownText(source: string, parseMode?: string): string {
  const open = []
  const bad = (why: string) => badRequest(`can't parse entities: ${why}`)
  const read = (whole: string, slash: string, tag: string) => {
    if (ENTITIES[whole]) return ENTITIES[whole]
    if (tag === undefined) throw bad(`a bare ${whole}`)
    if (slash ? open.pop() !== tag : !TAGS.test(tag)) throw bad(`the tag ${whole}`)
    if (slash) return ''
    if (open.includes('code') || (open.includes('pre') && !tag.startsWith('code'))) throw bad('a tag within code')
    if (tag === 'blockquote' && open.includes(tag)) throw bad('nested quotations')
    open.push(tag.split(' ')[0])
    return ''
  }
  const text = parseMode === 'HTML' ? source.replace(/<(\/?)([^<>]*)>|&\w+;|[<>&]/g, read) : source
  if (open.length > 0) throw bad(`no end tag for ${open}`)
  if (!source.isWellFormed()) throw badRequest('strings must be encoded in UTF-8')
  if (!text.trim()) throw badRequest('message text is empty')
  if (text.length > 4096) throw badRequest('message is too long')
  return text
}

export class BotApi {
  readonly token = `4242:planted-${randomUUID()}`
  url = ''
  /** Every request with the right token, and the status that it got. */
  readonly calls = []
  /** What the bot has sent and not deleted, as it now reads. `versions` has each text that it has had. */
  messages = []
  /** Those that the bot has not confirmed. */
  updates = []
  /** Sees each request first. It may throw a `Refusal`, or keep the request waiting. */
  intercept: ((method: string, body) => unknown) | undefined
  readonly #files = new Map<string, Buffer>()
  readonly #changes = new EventEmitter()
  readonly #server = createServer((request, response) => void this.#serve(request, response))
  #lastId = 1000
  #polls = 0

  static async start(): Promise<BotApi> {
    const api = new BotApi()
    await once(api.#server.listen(0, '127.0.0.1'), 'listening')
    api.url = `http://127.0.0.1:${(api.#server.address() as AddressInfo).port}`
    afterAll(() => api.#server.close().closeAllConnections())
    return api
  }

  get variables() {
    return { TELEGRAM_BOT_TOKEN: this.token, TELEGRAM_API_ROOT: this.url }
  }

  /** A user writes to the bot, by default in their private chat. */
  write(user: number, content: string | object) {
    const fields = typeof content === 'string' ? { text: content } : content
    const chat = { id: user, type: 'private' }
    return this.#push({ message: { message_id: ++this.#lastId, date: 1, from: userOf(user), chat, ...fields } })
  }

  press(user: number, { id, chat }, data: string) {
    const message = { message_id: id, chat: { id: chat, type: 'private' } }
    return this.#push({ callback_query: { id: randomUUID(), from: userOf(user), message, data } })
  }

  /** Hands an update out once more, as if its confirmation had been lost. */
  repeat(update): void {
    this.updates.push(update)
    this.#changes.emit('change')
  }

  /** A file that a user has uploaded, as a message names it. */
  upload(bytes: Buffer) {
    const file_id = randomUUID()
    this.#files.set(file_id, bytes)
    return { file_id, file_size: bytes.length }
  }

  #push(fields: object) {
    const update = { update_id: ++this.#lastId, ...fields }
    this.repeat(update)
    return update
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, isFile, token, method] = /^(\/file)?\/bot([^/]+)\/(.+)$/.exec(request.url) ?? []
    const call = { method: isFile ? 'download' : method, body: undefined, status: undefined, at: Date.now() }
    const answer = (status: number, value: object) => {
      call.status = status
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value))
    }
    try {
      if (token !== this.token) throw new Refusal(401, 'Unauthorized')
      call.body = bodyOf(await buffer(request), request.headers['content-type'])
      this.calls.push(call)
      await this.intercept?.(call.method, call.body)
      if (isFile) response.end(this.#files.get(method.replace('files/', '')))
      else if (!this.#methods[method]) throw new Refusal(404, 'Not Found')
      else answer(200, { ok: true, result: await this.#methods[method](call.body) })
    } catch (error) {
      const { status = 500, message, parameters } = error
      answer(status, { ok: false, error_code: status, description: message, parameters })
    }
  }

  readonly #methods = {
    getMe: () => ({ id: 4242, is_bot: true, first_name: 'Hutch', username: 'hutch_test_bot' }),
    setMyCommands: () => true,
    sendChatAction: () => true,
    getUpdates: async ({ offset = 0, timeout = 0 }) => {
      const poll = ++this.#polls
      this.#changes.emit('change')
      this.updates = this.updates.filter(({ update_id }) => update_id >= offset)
      if (timeout > 0 && this.updates.length === 0)
        await once(this.#changes, 'change', { signal: AbortSignal.timeout(timeout * 1000) }).catch(() => {})
      if (poll !== this.#polls) throw conflict()
      return this.updates.slice(0, 100)
    },
    sendMessage: (body) => {
      const content = contentOf(body)
      return this.#add(body, { ...content, versions: [content.text] })
    },
    editMessageText: (body) => {
      const content = contentOf(body)
      const message = this.#find(body, 'edit')
      if (JSON.stringify([content.source, content.buttons]) === JSON.stringify([message.source, message.buttons]))
        throw badRequest('message is not modified: specified new message content and reply markup are exactly the same')
      Object.assign(message, content).versions.push(content.text)
      return { message_id: message.id }
    },
    deleteMessage: (body) => {
      const message = this.#find(body, 'delete')
      this.messages = this.messages.filter((other) => other !== message)
      return true
    },
    sendPhoto: (body) => {
      if (!/^(89504e47|ffd8ff)/.test(body.photo.bytes.toString('hex', 0, 4))) throw badRequest('IMAGE_PROCESS_FAILED')
      return this.#add(body, { photo: body.photo })
    },
    sendDocument: (body) => {
      if (body.document.bytes.length === 0) throw badRequest('file must be non-empty')
      return this.#add(body, { document: body.document })
    },
    getFile: ({ file_id }) => {
      if (!this.#files.has(file_id)) throw badRequest('invalid file_id')
      return { file_id, file_path: `files/${file_id}` }
    },
    answerCallbackQuery: ({ text = '' }) => {
      if (text.length > 200) throw badRequest('MESSAGE_TOO_LONG')
      return true
    },
  }

  #add({ chat_id }, content: object) {
    this.messages.push({ id: ++this.#lastId, chat: Number(chat_id), ...content })
    return { message_id: this.#lastId }
  }

  #find({ chat_id, message_id }, verb: string) {
    const message = this.messages.find(({ id, chat }) => id === message_id && chat === chat_id)
    if (!message) throw badRequest(`message to ${verb} not found`)
    return message
  }
}

const userOf = (id: number) => ({ id, is_bot: false, first_name: `User ${id}`, username: `user${id}` })

function contentOf({ text, parse_mode, reply_markup, link_preview_options }) {
  const buttons = reply_markup?.inline_keyboard.flat() ?? []
  if (buttons.some(({ callback_data }) => Buffer.byteLength(callback_data) > 64))
    throw badRequest('BUTTON_DATA_INVALID')
  const previews = !link_preview_options?.is_disabled
  return { text: shownText(text, parse_mode), source: text, isHtml: parse_mode === 'HTML', buttons, previews }
}

/** In a form, each `attach://` field becomes the file that it names. */
function bodyOf(bytes: Buffer, type = '') {
  const boundary = /boundary=(.+)/.exec(type)?.[1]
  if (!boundary) return JSON.parse(`${bytes}` || '{}')
  const utf8 = (text: string) => Buffer.from(text, 'latin1').toString()
  const fields = {}
  for (const part of bytes.toString('latin1').split(`--${boundary}`).slice(1, -1)) {
    const [, name, file, value] = /^\r\n[^"]+"(\w+)"(?:;filename=([^;\r]*))?.*?\r\n\r\n(.*)\r\n$/s.exec(part)
    fields[name] = file ? { name: utf8(file), bytes: Buffer.from(value, 'latin1') } : utf8(value)
  }
  const attached = (value) => fields[/^attach:\/\/(.+)/.exec(value)?.[1]] ?? value
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, attached(value)]))
}
