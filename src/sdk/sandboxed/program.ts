// The Node program that makes one call of a function in a sandbox, and what it hands back.
import { Script } from 'node:vm'
import { HutchError } from '../../protocol/errors.js'

export type Outcome =
  | { kind: 'returned' | 'thrown'; value: unknown }
  /** `fields` are those that a structured clone of an error drops. */
  | { kind: 'error'; value: Error; fields: Record<string, unknown> }
  | { kind: 'outer'; name: string }
  | { kind: 'uncloneable'; message: string }

/** Helpers that bundlers and test runners put into the text of a function. */
const PRELUDE = `'use strict'; const __name = (f) => f, __vite_ssr_dynamic_import__ = (name) => import(name);`

const RUNNER = `async (fn, outcomePath) => {
  const fs = require('node:fs'), v8 = require('node:v8')
  fs.unlinkSync(__filename)
  const cloneable = ([, value]) => { try { return v8.serialize(value) } catch { return false } }
  const self = new Proxy({}, { get() { throw new ReferenceError('this is not defined') } })
  let outcome
  try {
    outcome = { kind: 'returned', value: await fn.apply(self, v8.deserialize(fs.readFileSync(0))) }
  } catch (value) {
    const name = value instanceof ReferenceError && /^(\\S+) is not defined$/.exec(value.message)?.[1]
    if (name) outcome = { kind: 'outer', name }
    else if (!(value instanceof Error)) outcome = { kind: 'thrown', value }
    else {
      const Class = [RangeError, ReferenceError, SyntaxError, TypeError, URIError].find((one) => value instanceof one)
      const copy = Object.assign(new (Class ?? Error)(value.message), { stack: value.stack })
      const fields = [...Object.entries(value), ['name', value.name], ...('cause' in value ? [['cause', value.cause]] : [])]
      outcome = { kind: 'error', value: copy, fields: Object.fromEntries(fields.filter(cloneable)) }
    }
  }
  try {
    fs.writeFileSync(outcomePath, v8.serialize(outcome))
  } catch (error) {
    fs.writeFileSync(outcomePath, v8.serialize({ kind: 'uncloneable', message: error.message }))
  }
  process.exit(0)
}`

/** The text of `fn` as an expression, also if it is a method. */
export function expressionOf(fn: unknown): string {
  const source = typeof fn === 'function' ? Function.prototype.toString.call(fn) : undefined
  const expression = source && [`(${source})`, `Object.values({ ${source} })[0]`].find(compiles)
  if (expression) return expression
  throw new HutchError(
    'invalid_argument',
    'The text of this function cannot run by itself. It is bound or native, or uses import.meta or a private name.',
    'Pass a plain function that takes all it needs as arguments.',
  )
}

/** The function comes first, so that its lines keep their numbers, and no name of the runner's is in its scope. */
export const programOf = (expression: string, outcomePath: string): string =>
  `${PRELUDE} const __sandboxed = ${expression};\n(${RUNNER})(__sandboxed, ${JSON.stringify(outcomePath)})`

/** Returns what the function returned, or throws what it threw. */
export function settle(outcome: Outcome): unknown {
  switch (outcome.kind) {
    case 'returned':
      return outcome.value
    case 'thrown':
      throw outcome.value
    case 'error':
      for (const [name, value] of Object.entries(outcome.fields)) {
        Object.defineProperty(outcome.value, name, {
          value,
          enumerable: !['name', 'cause'].includes(name),
          writable: true,
          configurable: true,
        })
      }
      throw outcome.value
    case 'outer':
      throw new HutchError(
        'invalid_argument',
        `"${outcome.name}" is not defined in the sandbox. Only a function's own text and its arguments are sent there, not the outer variables, imports or object that it uses.`,
        'Pass it as an argument, or import it inside the function.',
      )
    default:
      throw uncloneable('result', outcome.message)
  }
}

export const uncloneable = (what: string, why: string): HutchError =>
  new HutchError(
    'invalid_argument',
    `The function's ${what} cannot be copied: ${why}`,
    'Use what structuredClone can copy.',
  )

/** Nothing is run. */
function compiles(expression: string): boolean {
  try {
    return Boolean(new Script(expression))
  } catch {
    return false
  }
}
