import { randomBytes } from 'node:crypto'
import { HutchError } from '../../../protocol/errors.js'
import { idPrefix } from '../../../store/ids.js'
import { type Content, Spool } from '../../../templates/files/spool.js'
import type { Caller } from '../../http.js'

const MAX_UPLOADS = 256
const KEEP_MS = 60 * 60_000

export interface Upload {
  project: string
  keyId: string
  /** What its client calls its files. */
  hash: string
  spool?: Spool
  archive?: Content
  expiry: NodeJS.Timeout
}

/** The archives of COPY steps. Each has a URL that works once, and is kept for an hour after it was last wanted. */
export class Uploads {
  readonly #byToken = new Map<string, Upload>()

  constructor(private readonly folder: string) {}

  /** Returns the token of its URL, which is sent no key. */
  expect(hash: string, { project, key }: Caller): string {
    const own = [...this.#byToken].filter(([, upload]) => upload.project === project)
    // One that has been offered and never sent costs nothing, and makes way.
    const [stale] = own.length < MAX_UPLOADS ? [] : (own.find(([, { spool }]) => !spool) ?? [])
    if (stale) this.#drop(stale)
    else if (own.length >= MAX_UPLOADS)
      throw new HutchError('rate_limited', `A project uploads ${MAX_UPLOADS} archives an hour at most.`, 'Wait.')
    const token = idPrefix() + randomBytes(24).toString('hex')
    const expiry = setTimeout(() => this.#drop(token), KEEP_MS).unref()
    this.#byToken.set(token, { project, keyId: key?.id ?? '', hash, expiry })
    return token
  }

  expected(token: string): Upload {
    const upload = this.#byToken.get(token)
    if (upload && !upload.spool) return upload
    throw new HutchError('unauthorized', 'This address for an upload has been used, or has expired.', 'Build again.')
  }

  async receive(upload: Upload, chunks: AsyncIterable<Buffer>): Promise<void> {
    upload.spool = new Spool(this.folder)
    upload.archive = await upload.spool.add(chunks)
  }

  find(hash: string, project: string): Content | undefined {
    const upload = [...this.#byToken.values()].findLast(
      (one) => one.hash === hash && one.project === project && one.archive,
    )
    upload?.expiry.refresh()
    return upload?.archive
  }

  #drop(token: string): void {
    const { spool, expiry } = this.#byToken.get(token) ?? {}
    clearTimeout(expiry)
    spool?.[Symbol.dispose]()
    this.#byToken.delete(token)
  }
}
