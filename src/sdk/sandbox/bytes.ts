/** `Uint8Array<ArrayBuffer>`, written so that TypeScript before 5.7 reads it too. */
export type Bytes = ReturnType<Uint8Array['slice']>

/** Bytes that have their `buffer` to themselves. Node's small buffers share theirs with whatever else the program holds. */
export function ownBytes(chunks: Uint8Array[]): Bytes {
  const [only, more] = chunks
  if (only && !more && only.length === only.buffer.byteLength) return only as Bytes
  const bytes = Buffer.alloc(chunks.reduce((sum, { length }) => sum + length, 0))
  let at = 0
  for (const chunk of chunks) {
    bytes.set(chunk, at)
    at += chunk.length
  }
  return bytes
}
