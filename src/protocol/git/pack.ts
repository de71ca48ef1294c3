import { createHash } from 'node:crypto'
import { crc32, deflateSync } from 'node:zlib'
import { OBJECT_TYPES } from './names.js'
import type { ObjectFormat, ObjectType } from './objects.js'

const HEADER_BYTES = 12

/** Version 2 of gitformat-pack, without deltas. It is held in memory, and must stay under 2 GiB. */
export class PackWriter {
  readonly #chunks: Buffer[] = []
  readonly #entries = new Map<string, { offset: number; crc: number }>()
  #size = HEADER_BYTES

  /** `level` is that of zlib. */
  constructor(
    private readonly format: ObjectFormat,
    private readonly level: number,
  ) {}

  get size(): number {
    return this.#size
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0
  }

  add(id: string, type: ObjectType, content: Buffer): void {
    if (this.#entries.has(id)) return
    const header: number[] = []
    let byte = ((OBJECT_TYPES.indexOf(type) + 1) << 4) | (content.length & 15)
    for (let rest = content.length >>> 4; rest > 0; rest >>>= 7) {
      header.push(byte | 128)
      byte = rest & 127
    }
    const record = Buffer.concat([Buffer.from([...header, byte]), deflateSync(content, { level: this.level })])
    this.#entries.set(id, { offset: this.#size, crc: crc32(record) })
    this.#chunks.push(record)
    this.#size += record.length
  }

  /** `name` is what git would call the two files. */
  finish(): { name: string; pack: Buffer; index: Buffer } {
    const pack = this.#sealed([Buffer.from('PACK'), words([2, this.#entries.size]), ...this.#chunks])
    const checksum = pack.subarray(this.#size)
    const entries = [...this.#entries].sort(([a], [b]) => (a < b ? -1 : 1))
    const ids = entries.map(([id]) => Buffer.from(id, 'hex'))
    let below = 0
    const fanOut = Array.from({ length: 256 }, (_, first) => {
      while (ids[below]?.[0] === first) below++
      return below
    })
    const index = this.#sealed([
      words([0xff744f63, 2, ...fanOut]),
      ...ids,
      words(entries.map(([, { crc }]) => crc)),
      words(entries.map(([, { offset }]) => offset)),
      checksum,
    ])
    return { name: `pack-${checksum.toString('hex')}`, pack, index }
  }

  #sealed(parts: Buffer[]): Buffer {
    const hash = createHash(this.format)
    for (const part of parts) hash.update(part)
    return Buffer.concat([...parts, hash.digest()])
  }
}

function words(values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 4)
  for (const [at, value] of values.entries()) bytes.writeUInt32BE(value, at * 4)
  return bytes
}
