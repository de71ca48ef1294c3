import * as fs from 'node:fs'
import { basename, join } from 'node:path'
import { Bell, until } from '../../protocol/deadline.js'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { CloseEvent, FileEvent, WatchRequest } from '../../protocol/file-schemas.js'
import { isPartName } from '../../protocol/part-file.js'
import { absolute } from '../defaults.js'
import { asUser } from '../users.js'

const MAX_FOLDERS = 8192
const MAX_UNSENT_EVENTS = 50_000

interface Call<Event> {
  send(message: Event | { type: 'watching' }): Promise<void>
  signal: AbortSignal
}

const PLAINLY = { create: 'create', write: 'write', chmod: 'write', remove: 'remove', rename: 'remove' } as const

/** Sends what happens in a folder, until the call is given up or the folder is gone. */
export function watch(request: WatchRequest, { send, signal }: Call<FileEvent>): Promise<void> {
  return follow(new Watcher(request, false), {
    signal,
    send: (message) => send(message.type === 'watching' ? message : { ...message, type: PLAINLY[message.type] }),
  })
}

/** The same in more detail, for which it looks at every file first. A new file that is not empty was written too. */
export function watchClosely(request: WatchRequest, call: Call<CloseEvent>): Promise<void> {
  return follow(new Watcher(request, true), call)
}

async function follow(watcher: Watcher, { send, signal }: Call<CloseEvent>): Promise<void> {
  using _ = watcher
  watcher.start()
  await send({ type: 'watching' })
  for await (const event of watcher.events(signal)) await send(event)
}

/** The names in a folder, each with how it last looked if that is known. */
type Names = Map<string, fs.Stats | undefined>

const isSameFile = (a: fs.Stats | undefined, b: fs.Stats): boolean =>
  a?.ino === b.ino && a.birthtimeMs === b.birthtimeMs

/** Node says only that something happened to a name. Knowing which names were there tells what. */
class Watcher implements Disposable {
  readonly #root: string
  readonly #folders = new Map<string, { watcher: fs.FSWatcher; names: Names; birth: number }>()
  readonly #unsent: CloseEvent[] = []
  readonly #changed = new Bell()
  #lastRemoved: { path: string; stat: fs.Stats | undefined } | undefined
  #failure: unknown

  constructor(
    private readonly request: WatchRequest,
    private readonly isClose: boolean,
  ) {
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

  async *events(signal: AbortSignal): AsyncGenerator<CloseEvent> {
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
    const names: Names = new Map()
    this.#folders.set(folder, { watcher, names, birth })
    // What arrived in a new folder before it was watched is announced now.
    for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
      if (isPartName(entry.name)) continue
      names.set(entry.name, this.isClose ? lookAt(join(folder, entry.name)) : undefined)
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
    for (const name of left?.names.keys() ?? []) this.#leave(join(folder, name))
  }

  #notice(folder: string, name: string, kind: fs.WatchEventType): void {
    try {
      if (!isPartName(name)) asUser(this.request.user, () => this.#classify(folder, name, kind))
    } catch (error) {
      this.#failure = error
      this[Symbol.dispose]()
    }
    // Later, so that both halves of a rename have been heard of.
    setImmediate(() => this.#changed.ring())
  }

  #classify(folder: string, name: string, kind: fs.WatchEventType): void {
    const names = this.#folders.get(folder)?.names
    const path = join(folder, name)
    const stat = lookAt(path)
    if (!names || (!stat && kind === 'change')) return
    const before = names.get(name)
    if (stat) {
      if (!names.has(name)) this.#arrive(path, stat)
      else if (isSameFile(before, stat) && before?.mode !== stat.mode) this.#emit('chmod', path)
      else if (!stat.isDirectory()) this.#emit('write', path)
      names.set(name, this.isClose ? stat : undefined)
      // A folder may have taken the place of another, whose watch hears nothing of it.
      if (stat.isDirectory() && this.#folders.get(path)?.birth !== stat.birthtimeMs) {
        this.#leave(path)
        this.#descend(path, { announce: true })
      }
    } else if (names.delete(name)) {
      this.#leave(path)
      this.#depart(path, before)
    } else if (name === basename(folder)) {
      // This is how Node reports a change to the folder itself.
      if (folder === this.#root && !fs.existsSync(folder)) this.#leave(folder)
    } else if (path !== this.#lastRemoved?.path) {
      // It came and went before there was time to look.
      this.#emit('create', path)
      this.#depart(path, undefined)
    }
  }

  #arrive(path: string, stat: fs.Stats): void {
    const last = this.#unsent.at(-1)
    const isMoved = last?.type === 'remove' && isSameFile(this.#lastRemoved?.stat, stat)
    if (isMoved) last.type = 'rename'
    this.#emit('create', path)
    if (this.isClose && !isMoved && stat.isFile() && stat.size > 0) this.#emit('write', path)
  }

  #depart(path: string, stat: fs.Stats | undefined): void {
    this.#lastRemoved = { path, stat }
    this.#emit('remove', path)
  }

  #emit(type: CloseEvent['type'], path: string): void {
    if (this.#unsent.length >= MAX_UNSENT_EVENTS) throw tooMany('Files change faster than their events are read.')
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
