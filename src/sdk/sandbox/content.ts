import { EventEmitter } from 'node:events'
import { HutchError } from '../../protocol/errors.js'
import type { Chunks } from '../client.js'

/** Text, bytes, or a Node or web stream of either. */
export type Content = string | Uint8Array | ArrayBuffer | Blob | AsyncIterable<Uint8Array | string>

export function chunksOf(content: Content): Chunks {
  if (typeof content === 'string' || content instanceof Uint8Array) return [content]
  if (content instanceof ArrayBuffer) return [new Uint8Array(content)]
  // A Node stream may fail before it is read. Reading it then throws the same error.
  if (content instanceof EventEmitter) content.on('error', () => {})
  if (Symbol.asyncIterator in Object(content)) return content as AsyncIterable<Uint8Array>
  if (content instanceof Blob) return content.stream()
  throw new HutchError('invalid_argument', 'The content is not text, bytes or a stream.', 'Convert it first.')
}
