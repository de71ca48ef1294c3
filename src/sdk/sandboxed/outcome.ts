import { HutchError } from '../../protocol/errors.js'
import { inline, plain } from '../../protocol/plain-text.js'
import { uncloneable, unpack } from './clone.js'

/** What the runner writes. It comes from the guest, so nothing is certain of it. */
interface Outcome {
  kind?: 'returned' | 'thrown' | 'error' | 'outer' | 'uncloneable' | 'stuck'
  value?: unknown
  /** Those that a structured clone of an error drops. */
  fields?: object
}

/** Returns what the function returned, or throws what it threw. */
export function settle(bytes: Uint8Array): unknown {
  const { kind, value, fields } = read(bytes)
  if (kind === 'returned') return value
  if (kind === 'thrown') throw typeof value === 'string' ? plain(value) : value
  if (kind === 'error' && value instanceof Error) throw restore(value, fields)
  if (kind === 'uncloneable') throw uncloneable('result', inline(`${value}`))
  if (kind === 'outer') {
    throw new HutchError(
      'invalid_argument',
      `"${inline(`${value}`)}" is not defined in the sandbox. Only a function's own text and its arguments are sent there, not the outer variables, imports or object that it uses.`,
      'Pass it as an argument, or import it inside the function.',
    )
  }
  if (kind === 'stuck') {
    throw new HutchError(
      'io_error',
      'The function awaits a promise that nothing is left to settle.',
      'Check its awaits.',
    )
  }
  throw new HutchError(
    'io_error',
    "The function's result is damaged.",
    'Something in the sandbox has tampered with it.',
  )
}

function read(bytes: Uint8Array): Outcome {
  try {
    return Object(unpack(bytes))
  } catch {
    return {}
  }
}

/** An error that nobody catches is printed, so its text must not be able to drive the terminal. */
function restore(error: Error, fields: object | undefined): Error {
  for (const [name, field] of Object.entries({ ...fields, message: error.message, stack: error.stack })) {
    const value = typeof field === 'string' ? plain(field) : field
    const enumerable = !['name', 'message', 'stack', 'cause', 'errors'].includes(name)
    Object.defineProperty(error, name, { value, enumerable, writable: true, configurable: true })
  }
  return error
}
