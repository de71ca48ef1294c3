import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { ByteQueue } from '../../protocol/byte-queue.js'
import { type Deferred, deferred } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { startGit } from './git.js'

interface Answer {
  size: number
  content: Buffer
}

/** Reads a repository's objects as they are stored, through no filter. Requests may overlap. */
export class ObjectReader implements Disposable {
  readonly #batches: { sizes?: Batch; contents?: Batch } = {}
  #isClosed = false

  constructor(private readonly root: string) {}

  async sizeOf(id: string): Promise<number> {
    return (await this.#ask('sizes', id)).size
  }

  async read(id: string): Promise<Buffer> {
    return (await this.#ask('contents', id)).content
  }

  /** Whatever is being read fails. */
  [Symbol.dispose](): void {
    this.#isClosed = true
    for (const batch of Object.values(this.#batches)) batch.end()
  }

  #ask(kind: 'sizes' | 'contents', id: string): Promise<Answer> {
    if (this.#isClosed) return Promise.reject(missing(id))
    this.#batches[kind] ??= new Batch(this.root, kind === 'contents')
    return this.#batches[kind].ask(id)
  }
}

const missing = (id: string): HutchError =>
  new HutchError('io_error', `git cannot read the object ${id}.`, 'Fetch what the repository lacks, or run "git fsck".')

/** One `git cat-file`, which answers in the order in which it is asked. */
class Batch {
  readonly #child: ChildProcessWithoutNullStreams
  readonly #waiting = new Set<{ id: string; answer: Deferred<Answer> }>()
  #body: { size: number; bytes: ByteQueue } | undefined
  #line = ''
  #isOver = false

  constructor(
    root: string,
    private readonly withContent: boolean,
  ) {
    this.#child = startGit(root, 'cat-file', withContent ? '--batch' : '--batch-check')
    this.#child.on('error', () => this.end()).on('close', () => this.end())
    this.#child.stdin.on('error', () => {})
    this.#child.stderr.resume()
    this.#child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk))
  }

  ask(id: string): Promise<Answer> {
    if (this.#isOver) return Promise.reject(missing(id))
    const answer = deferred<Answer>()
    this.#waiting.add({ id, answer })
    this.#child.stdin.write(`${id}\n`)
    return answer.promise
  }

  end(): void {
    this.#isOver = true
    this.#child.kill()
    while (this.#waiting.size > 0) this.#settle(undefined)
  }

  #receive(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      if (this.#body) {
        const { size, bytes } = this.#body
        // A newline follows the content.
        const part = chunk.subarray(at, at + size + 1 - bytes.length)
        bytes.push(part)
        at += part.length
        if (bytes.length > size) this.#settle({ size, content: bytes.take(size) })
        continue
      }
      const end = chunk.indexOf('\n', at)
      this.#line += chunk.toString('latin1', at, end < 0 ? undefined : end)
      if (end < 0) return
      at = end + 1
      const size = Number(/^\w+ \w+ (\d+)$/.exec(this.#line)?.[1])
      this.#line = ''
      if (Number.isNaN(size)) this.#settle(undefined)
      else if (this.withContent) this.#body = { size, bytes: new ByteQueue() }
      else this.#settle({ size, content: Buffer.alloc(0) })
    }
  }

  #settle(answer: Answer | undefined): void {
    this.#body = undefined
    const [first] = this.#waiting
    if (!first) return
    this.#waiting.delete(first)
    if (answer) first.answer.resolve(answer)
    else first.answer.reject(missing(first.id))
  }
}
