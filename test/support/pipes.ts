import { Duplex } from 'node:stream'

/** Two connected ends. What is written to one reaches the other, cut into pieces of the given sizes in turn. */
export function connectedPair(sizes = [65_536]): [Duplex, Duplex] {
  let cuts = 0
  const end = (other: () => Duplex) =>
    new Duplex({
      read() {},
      write(bytes, _, done) {
        setImmediate(() => {
          for (let at = 0, size = 0; at < bytes.length; at += size) {
            size = sizes[cuts++ % sizes.length]
            other().push(bytes.subarray(at, at + size))
          }
          done()
        })
      },
      destroy(error, done) {
        other().destroy()
        done(error)
      },
    })
  const pair: [Duplex, Duplex] = [end(() => pair[1]), end(() => pair[0])]
  return pair
}

/** `bytes` in pieces of the given sizes in turn. */
export function* cut(bytes: Buffer, sizes: number[]): Generator<Buffer> {
  for (let at = 0, n = 0; at < bytes.length; at += sizes[n++ % sizes.length])
    yield bytes.subarray(at, at + sizes[n % sizes.length])
}
