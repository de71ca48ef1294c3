// The Node program that makes one call of a function in a sandbox.
import { Script } from 'node:vm'
import { HutchError } from '../../protocol/errors.js'

/** Helpers that bundlers and test runners put into the text of a function. */
const PRELUDE = `'use strict'; const __name = (f) => f, __vite_ssr_dynamic_import__ = (name) => import(name);`

/** It writes what outcome.ts reads, and exits once its output has been taken. */
const RUNNER = `(fn, outcomePath) => {
  const fs = require('node:fs'), v8 = require('node:v8')
  fs.unlinkSync(__filename)

  const reader = new v8.DefaultDeserializer(fs.readFileSync(0)), readView = reader._readHostObject.bind(reader)
  reader._readHostObject = () => {
    const view = readView(), own = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength)
    return Buffer.isBuffer(view) ? Buffer.from(own) : new view.constructor(own)
  }
  reader.readHeader()

  let isOver = false
  function finish(outcome) {
    if (isOver) return
    isOver = true
    try {
      fs.writeFileSync(outcomePath, v8.serialize(outcome))
    } catch (error) {
      fs.writeFileSync(outcomePath, v8.serialize({ kind: 'uncloneable', value: error.message }))
    }
    process.stdout.write('', () => process.stderr.write('', () => process.exit(0)))
  }

  function fail(value) {
    const outer = value instanceof ReferenceError && /^(\\S+) is not defined$/.exec(value.message)
    if (outer) return finish({ kind: 'outer', value: outer[1] })
    if (!(value instanceof Error)) return finish({ kind: 'thrown', value })
    const Class = [RangeError, ReferenceError, SyntaxError, TypeError, URIError].find((one) => value instanceof one)
    const copy = Object.assign(new (Class ?? Error)(value.message), { stack: value.stack })
    const names = [...Object.keys(value), ...['name', 'cause', 'errors'].filter((name) => name in value)]
    const cloneable = (name) => { try { return v8.serialize(value[name]) } catch { return false } }
    finish({ kind: 'error', value: copy, fields: Object.fromEntries(names.filter(cloneable).map((name) => [name, value[name]])) })
  }

  process.on('uncaughtException', fail).on('beforeExit', () => finish({ kind: 'stuck' }))
  const self = new Proxy({}, { get() { throw new ReferenceError('this is not defined') } })
  new Promise((resolve) => resolve(fn.apply(self, reader.readValue()))).then((value) => finish({ kind: 'returned', value }), fail)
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

/** Nothing is run. */
function compiles(expression: string): boolean {
  try {
    return Boolean(new Script(expression))
  } catch {
    return false
  }
}
