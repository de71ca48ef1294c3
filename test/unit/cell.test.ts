import { createContext, runInContext } from 'node:vm'
import { describe, expect, test } from 'vitest'
import { type Guard, toCell } from '../../src/kernels/node/cell.js'
import { stripTypes } from '../../src/kernels/node/typescript.js'

/** Runs the cells in one fresh global scope, to the last one's value. */
async function run(cells: string[], guard: Guard = async (awaited) => awaited): Promise<unknown> {
  const scope = createContext()
  let value: unknown
  for (const code of cells) {
    const { names, functions, body } = toCell(code)
    for (const name of names) scope[name] ??= undefined
    runInContext(functions, scope, { filename: 'cell' })
    value = await runInContext(body, scope, { filename: 'cell', lineOffset: -1 })(guard)
  }
  return value
}

describe('state', () => {
  test.each<[string, string[], unknown]>([
    [
      'every kind of declaration',
      ['var a = 1; let b = 2; const c = 3; class D {}', '[a, b, c, D.name]'],
      [1, 2, 3, 'D'],
    ],
    [
      'patterns',
      ['const { a, b: [c = 2, , ...d], ...e } = { a: 1, b: [], f: 3 }', '[a, c, d, e]'],
      [1, 2, [], { f: 3 }],
    ],
    ['a name declared again as another kind', ['const a = 1', 'function a() {}', 'class a {}', 'let a = 2', 'a'], 2],
    ['a bare let starts afresh, a bare var does not', ['let a = 1, b = 2', 'let a; var b', '[a, b]'], [undefined, 2]],
    ['nested var', ['for (var i = 0; i < 2; i++) var j = i\nfor (var [k] of [[5]]);', '[i, j, k]'], [2, 1, 5]],
    ['inner scopes stay inner', ['{ let a }; (() => { var b })()', '["a" in this, "b" in this]'], [false, false]],
    ['functions are hoisted', ['const a = f()\nfunction f() { return 1 }\na'], 1],
    ['old callers see a new function', ['function f() {}\nconst g = () => f()', 'function f() { return 2 }', 'g()'], 2],
    ['strict mode', ['"use strict"\nconst a = 1\nfunction f() { return this }', '[a, f()]'], [1, undefined]],
    ['exports', ['export const a = 1\nexport default function f() {}\nexport { a as b }', '[a, f.name]'], [1, 'f']],
  ])('%s', async (_, cells, value) => {
    expect(await run(cells)).toEqual(value)
  })
})

describe('the value of a cell', () => {
  test.each<[string, unknown]>([
    ['', undefined],
    ['const a = 1', undefined],
    ['"text"', 'text'],
    ['({ a: 1 });; // comment', { a: 1 }],
    ['#!/usr/bin/env node\n1', 1],
    ['await(1, 2) + await\nawait 3', 5],
    ['Promise.resolve(1)', 1],
    ['let a\n[a]', [undefined]],
    ['let a = 1\nconst [b] = [2]\nb', 2],
    ['class A {}\n[1]', [1]],
    ['let a = 1\nfunction f() {}\n[a]', [1]],
    ['if (false) var a = 1; else var a = await 2\na', 2],
    ['export default class {}\n[1]', [1]],
    ['export default ({ a: 1 })', undefined],
    ['const a = "🐇"; a', '🐇'],
  ])('%j', async (code, value) => {
    expect(await run([code])).toEqual(value)
  })
})

test('the guard sees each top-level await and each turn of a for await, and none inside a function', async () => {
  const seen: unknown[] = []
  const code = 'const a = await 1; for await (const b of [0]) await 2; (async () => await 3)()'
  await run([code], async (awaited) => seen.push(awaited))
  expect(seen).toEqual([1, undefined, 2])
})

test('imports become assignments from import()', () => {
  const { names, body } = toCell(
    'import a, { b as c, "d e" as f } from "x" with { type: "json" }\nimport * as g from "y"',
  )
  expect(names).toEqual(['a', 'c', 'f', 'g'])
  expect(body).toContain('{ default: a } = { b: c } = { "d e": f } = await')
  expect(body).toContain('import("x", { with: { type: "json" } })')
})

test('errors keep the line numbers of the cell, types or not', async () => {
  const code = 'interface A {\n  a: 1\n}\nenum B { C }\nexport function f(): never {\n  throw new Error()\n}\nf()'
  await expect(run([stripTypes(code)])).rejects.toMatchObject({
    stack: expect.stringMatching(/at f \(cell:6:9\)\n\s+at cell:8:/),
  })
})

test('TypeScript keeps enums, and imports that only a later cell uses', async () => {
  expect(await run([stripTypes('enum A { B = 2 }'), 'A.B'])).toBe(2)
  expect(toCell(stripTypes('import { a, type B } from "x"')).names).toEqual(['a'])
})
