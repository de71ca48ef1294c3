// Structured clones as bytes. The runner in program.ts reads them the same way.
import { DefaultDeserializer, serialize } from 'node:v8'
import { HutchError } from '../../protocol/errors.js'

export function packArguments(args: unknown[]): Buffer {
  try {
    return serialize(args)
  } catch (error) {
    throw uncloneable('arguments', HutchError.from(error).message)
  }
}

/** Node's own reader gives typed arrays that are views on all that it read. */
export function unpack(bytes: Uint8Array): unknown {
  const reader = new DefaultDeserializer(bytes) as DefaultDeserializer & { _readHostObject(): ArrayBufferView }
  const readView = reader._readHostObject.bind(reader)
  reader._readHostObject = () => {
    const view = readView()
    const own = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength)
    return Buffer.isBuffer(view) ? Buffer.from(own) : Reflect.construct(view.constructor, [own])
  }
  reader.readHeader()
  return reader.readValue()
}

export const uncloneable = (what: string, why: string): HutchError =>
  new HutchError(
    'invalid_argument',
    `The function's ${what} cannot be copied: ${why}`,
    'Use plain data: objects, arrays, maps, sets, dates and typed arrays.',
  )
