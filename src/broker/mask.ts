import { Transform } from 'node:stream'

const STAR = 0x2a

const NOTHING_HELD: { plain: Buffer; masked: Buffer } = { plain: Buffer.alloc(0), masked: Buffer.alloc(0) }

/** A derived form that is shorter than this would be found where the secret is not. */
const MIN_DERIVED_BYTES = 8

/** A value as a server is likely to echo it: as it is, in a URL, in JSON, in HTML, and anywhere inside base64. */
function formsOf(value: string): string[] {
  const bytes = Buffer.from(value)
  const inBase64 = [0, 1, 2].map((offset) => {
    const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString('base64')
    return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3))
  })
  const inJson = JSON.stringify(value).slice(1, -1)
  const derived = [
    ...[encodeURIComponent(value.toWellFormed()), `${new URLSearchParams({ v: value })}`.slice(2)],
    ...[inJson, inJson.replaceAll('/', '\\/')],
    value.replace(/[&<>"]/g, (mark) => `&${{ '&': 'amp', '<': 'lt', '>': 'gt' }[mark] ?? 'quot'};`),
    ...inBase64.flatMap((text) => [text, text.replaceAll('+', '-').replaceAll('/', '_')]),
  ]
  return [value, ...derived.filter(({ length }) => length >= MIN_DERIVED_BYTES)]
}

/** Writes stars over secrets, byte for byte, so that no length or offset changes. */
export class Mask {
  readonly #needles: Buffer[]

  constructor(values: string[]) {
    this.#needles = [...new Set(values.filter(Boolean).flatMap(formsOf))].map((form) => Buffer.from(form))
  }

  text(text: string, encoding: 'utf8' | 'latin1' = 'utf8'): string {
    const bytes = Buffer.from(text, encoding)
    return this.#cover(bytes, Buffer.from(bytes)).toString(encoding)
  }

  /** For bytes that come in pieces. It holds back only a tail that could be the start of a secret. */
  pieces(): { push(chunk: Buffer): Buffer; flush(): Buffer } {
    let held = NOTHING_HELD
    return {
      push: (chunk) => {
        const plain = Buffer.concat([held.plain, chunk])
        const masked = this.#cover(plain, Buffer.concat([held.masked, chunk]))
        const cut = this.#startOfPartial(plain)
        held = { plain: plain.subarray(cut), masked: masked.subarray(cut) }
        return masked.subarray(0, cut)
      },
      flush() {
        const { masked } = held
        held = NOTHING_HELD
        return masked
      },
    }
  }

  /** An event of a stream passes at once, since it ends with a line end, with which no secret starts. */
  stream(): Transform {
    const { push, flush } = this.pieces()
    return new Transform({
      transform: (chunk, _, done) => done(null, push(chunk)),
      flush: (done) => done(null, flush()),
    })
  }

  #cover(plain: Buffer, masked: Buffer): Buffer {
    for (const needle of this.#needles) {
      for (let at = plain.indexOf(needle); at >= 0; at = plain.indexOf(needle, at + 1)) {
        masked.fill(STAR, at, at + needle.length)
      }
    }
    return masked
  }

  #startOfPartial(bytes: Buffer): number {
    let start = bytes.length
    for (const needle of this.#needles) {
      for (let at = Math.max(0, bytes.length - needle.length + 1); at < start; at++) {
        if (bytes[at] === needle[0] && needle.compare(bytes, at, bytes.length, 0, bytes.length - at) === 0) start = at
      }
    }
    return start
  }
}
