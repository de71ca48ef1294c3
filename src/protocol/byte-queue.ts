/** Bytes that arrive in arbitrary pieces and leave in exact ones, with one copy at most. */
export class ByteQueue {
  #chunks: Buffer[] = []
  #length = 0

  get length(): number {
    return this.#length
  }

  push(bytes: Uint8Array): void {
    if (bytes.length === 0) return
    this.#chunks.push(Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length))
    this.#length += bytes.length
  }

  /** Removes the first `count` bytes, which must have arrived. */
  take(count: number): Buffer {
    const first = this.#chunks[0]
    this.#length -= count
    if (first && count < first.length) {
      this.#chunks[0] = first.subarray(count)
      return first.subarray(0, count)
    }
    const parts: Buffer[] = []
    let missing = count
    for (const chunk of this.#chunks) {
      if (missing === 0) break
      parts.push(chunk.subarray(0, missing))
      missing -= Math.min(missing, chunk.length)
    }
    const last = this.#chunks.splice(0, parts.length).at(-1)
    const rest = last?.subarray(parts.at(-1)?.length)
    if (rest?.length) this.#chunks.unshift(rest)
    return parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts)
  }
}
