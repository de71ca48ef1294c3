import * as fs from 'node:fs'
import { basename, join } from 'node:path'
import { Bell, until } from '../../protocol/deadline.js'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { FileEvent, WatchMessage, WatchRequest } from '../../protocol/file-schemas.js'
import { isPartName } from '../../protocol/part-file.js'
import { absolute } from '../defaults.js'
import { asUser } from '../users.js'

const MAX_FOLDERS = 8192
const MAX_UNSENT_EVENTS = 50_000

/** Sends what happens in a folder, until the call is given up or the folder is gone. */
export async function watch(
  request: WatchRequest,
  { send, signal }: { send(message: WatchMessage): Promise<void>; signal: AbortSignal },
): Promise<void> {
  using watcher = new Watcher(request)
  watcher.start()
  await send({ type: 'watching' })
  for await (const event of watcher.events(signal)) await send(event)
}

/** Node says only that something happened to a name. Knowing which names were there tells what. */
class Watcher implements Disposable {
  readonly #root: string
  readonly #folders = new Map<string, { watcher: fs.FSWatcher; names: Set<string>; birth: number }>()
  readonly #unsent: FileEvent[] = []
  readonly #changed = new Bell()
  #lastRemoved: string | undefined
  #failure: unknown

  constructor(private readonly request: WatchRequest) {
    this.#root = absolute(request.path)
  }

  start(): void {
    asUser(this.request.user, () => {
      if (!fs.statSync(this.#root).isDirectory()) {
        throw new HutchError('invalid_argument', `${this.#root} is not a folder.`, 'Watch the folder that holds it.')
      }
      this.#enter(this.#root, { announce: false })
    })
  }

  async *events(signal: AbortSignal): AsyncGenerator<FileEvent> {
    for (;;) {
      if (this.#unsent.length > 0) yield* this.#unsent.splice(0)
      else if (this.#failure) throw this.#failure
      else if (this.#folders.size === 0) return
      else await until(this.#changed.wait(), signal)
    }
  }

  [Symbol.dispose](): void {
    for (const { watcher } of this.#folders.values()) watcher.close()
    this.#folders.clear()
  }

  #enter(folder: string, { announce }: { announce: boolean }): void {
    if (this.#folders.size >= MAX_FOLDERS) throw tooMany(`${this.#root} has over ${MAX_FOLDERS} folders.`)
    const birth = fs.statSync(folder).birthtimeMs
    const watcher = fs.watch(folder, (kind, name) => name && this.#notice(folder, name, kind))
    const names = new Set<string>()
    this.#folders.set(folder, { watcher, names, birth })
    // What arrived in a new folder before it was watched is announced now.
    for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
      if (isPartName(entry.name)) continue
      names.add(entry.name)
      if (announce) this.#emit('create', join(folder, entry.name))
      if (entry.isDirectory()) this.#descend(join(folder, entry.name), { announce })
    }
  }

  #descend(folder: string, options: { announce: boolean }): void {
    try {
      if (this.request.recursive) this.#enter(folder, options)
    } catch (error) {
      if (!['ENOENT', 'ENOTDIR', 'EACCES'].includes(errnoOf(error) ?? '')) throw error
    }
  }

  #leave(folder: string): void {
    const left = this.#folders.get(folder)
    this.#folders.delete(folder)
    left?.watcher.close()
    for (const name of left?.names ?? []) this.#leave(join(folder, name))
  }

  #notice(folder: string, name: string, kind: fs.WatchEventType): void {
    try {
      if (!isPartName(name)) asUser(this.request.user, () => this.#classify(folder, name, kind))
    } catch (error) {
      this.#failure = error
      this[Symbol.dispose]()
    }
    this.#changed.ring()
  }

  #classify(folder: string, name: string, kind: fs.WatchEventType): void {
    const names = this.#folders.get(folder)?.names
    const path = join(folder, name)
    const stat = lookAt(path)
    if (!names || (!stat && kind === 'change')) return
    if (stat) {
      if (!names.has(name)) this.#emit('create', path)
      else if (!stat.isDirectory()) this.#emit('write', path)
      names.add(name)
      // A folder may have taken the place of another, whose watch hears nothing of it.
      if (stat.isDirectory() && this.#folders.get(path)?.birth !== stat.birthtimeMs) {
        this.#leave(path)
        this.#descend(path, { announce: true })
      }
    } else if (names.delete(name)) {
      this.#leave(path)
      this.#emit('remove', path)
    } else if (name === basename(folder)) {
      // This is how Node reports a change to the folder itself.
      if (folder === this.#root && !fs.existsSync(folder)) this.#leave(folder)
    } else if (path !== this.#lastRemoved) {
      // It came and went before there was time to look.
      this.#emit('create', path)
      this.#emit('remove', path)
    }
  }

  #emit(type: FileEvent['type'], path: string): void {
    if (this.#unsent.length >= MAX_UNSENT_EVENTS) throw tooMany('Files change faster than their events are read.')
    if (type === 'remove') this.#lastRemoved = path
    const last = this.#unsent.at(-1)
    if (last?.type !== type || last.path !== path) this.#unsent.push({ type, path })
  }
}

function lookAt(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path)
  } catch {
    return undefined
  }
}

const tooMany = (message: string): HutchError => new HutchError('limit_exceeded', message, 'Watch a smaller folder.')
