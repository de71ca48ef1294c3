import { createRequire } from 'node:module'
import { constants, runInThisContext } from 'node:vm'
import { type Cell, type Guard, toCell } from './cell.js'
import type * as TypeScript from './typescript.js'

interface Source {
  name: string
  code: string
  typescript: boolean
}

/** Runs a cell in the global scope, to its last expression's value. Once abandoned, it stops at its next `await`. */
export async function evaluate(source: Source, abandoned: () => boolean): Promise<unknown> {
  const { names, functions, body } = parse(source)
  const options = {
    filename: source.name,
    displayErrors: false,
    importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  }
  const run: (guard: Guard) => Promise<unknown> = runInThisContext(body, { ...options, lineOffset: -1 })
  for (const name of names) declare(name)
  runInThisContext(functions, options)
  return run(async (awaited) => {
    try {
      return await awaited
    } finally {
      if (abandoned()) await new Promise(() => {})
    }
  })
}

function parse({ name, code, typescript }: Source): Cell {
  try {
    return toCell(typescript ? stripTypes(code) : code)
  } catch (error) {
    if (!(error instanceof SyntaxError && 'loc' in error)) throw error
    // The parser's own stack says nothing of the cell.
    const { line } = error.loc as { line: number }
    const stack = `SyntaxError: ${error.message}\n    at ${name}:${line}`
    throw Object.assign(new SyntaxError(error.message), { stack })
  }
}

function stripTypes(code: string): string {
  const bundle: typeof TypeScript = createRequire(__filename)('./typescript.cjs')
  return bundle.stripTypes(code)
}

/** Some of Node's globals, such as `crypto`, have no setter, and `const crypto = …` must work all the same. */
function declare(name: string): void {
  Reflect.defineProperty(globalThis, name, { value: Reflect.get(globalThis, name), writable: true, configurable: true })
}
