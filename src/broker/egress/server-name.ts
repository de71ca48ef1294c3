// One address often serves many sites, which TLS tells apart by the name in its first message (RFC 8446, RFC 6066).
import { Transform } from 'node:stream'

const TLS_HANDSHAKE = 0x16

/** Some other protocols begin with a length, which may be the same byte. The next is TLS's major version. */
export const startsLikeTls = (bytes: Buffer): boolean => bytes[0] === TLS_HANDSHAKE && (bytes[1] ?? 3) === 3

const RECORD_HEAD_BYTES = 5
const MAX_HELLO_BYTES = 64 * 1024

/** The names that a ClientHello asks for. Nothing while it is not whole; a RangeError if it never will be. */
export function serverNames(bytes: Buffer): string[] | undefined {
  const fragments: Buffer[] = []
  for (let at = 0; at + RECORD_HEAD_BYTES <= bytes.length && bytes[at] === TLS_HANDSHAKE; ) {
    const end = at + RECORD_HEAD_BYTES + bytes.readUInt16BE(at + 3)
    fragments.push(bytes.subarray(at + RECORD_HEAD_BYTES, end))
    at = end
  }
  const hello = Buffer.concat(fragments)
  if (bytes.length > MAX_HELLO_BYTES) throw new RangeError('The ClientHello is too long.')
  if (hello.length < 4 || hello.length < 4 + hello.readUIntBE(1, 3)) return undefined

  // Past its head, version and random: the session id, the ciphers and the compressions, each after its length.
  let at = 4 + 2 + 32
  for (const size of [1, 2, 1]) at += size + hello.readUIntBE(at, size)
  const names: string[] = []
  for (at += 2; at < 4 + hello.readUIntBE(1, 3); at += 4 + hello.readUInt16BE(at + 2)) {
    if (hello.readUInt16BE(at) === 0) names.push(hello.toString('latin1', at + 9, at + 4 + hello.readUInt16BE(at + 2)))
  }
  return names
}

/** Passes a client's bytes on. If they begin with TLS, `check` first gets each name that they ask for, and may throw. */
export function checkingServerName(check: (name: string) => void): Transform {
  let held: Buffer | undefined = Buffer.alloc(0)
  return new Transform({
    transform(chunk: Buffer, _, done) {
      if (!held) return done(null, chunk)
      const bytes = Buffer.concat([held, chunk])
      try {
        const names = startsLikeTls(bytes) ? serverNames(bytes) : []
        names?.forEach(check)
        held = names ? undefined : bytes
      } catch (error) {
        return done(error as Error)
      }
      done(null, held ? undefined : bytes)
    },
  })
}
