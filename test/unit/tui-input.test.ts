import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { hostPath, suggest } from '../../src/cli/tui/input/completion.js'
import { Composer } from '../../src/cli/tui/input/composer.js'
import { Editor } from '../../src/cli/tui/input/editor.js'
import { History } from '../../src/cli/tui/input/history.js'
import { KeyDecoder } from '../../src/cli/tui/terminal/keys.js'
import { cellsOf } from '../../src/cli/tui/text/line.js'
import { folderWith, numberedLines } from '../support/folders.js'

describe('keys', () => {
  test.each([
    ['\r', 'enter'],
    ['\n', 'ctrl+j'],
    ['\x7f', 'backspace'],
    ['\x1b[3~', 'delete'],
    ['\x1bOA', 'up'],
    ['\x1b[1;5D', 'ctrl+left'],
    ['\x1bb', 'alt+b'],
    ['\x1b\r', 'alt+enter'],
    ['\x1b[13;2u', 'shift+enter'],
    ['\x1b[27;2;13~', 'shift+enter'],
    ['\x1b[99;5u', 'ctrl+c'],
    ['\x1b[27u', 'escape'],
    ['\x1b[<64;3;9M', 'wheelup'],
    ['\x1b[<0;3;9m', ''],
    ['\x1b[?62;4c', ''],
  ])('%j is %j', (bytes, name) => {
    expect(new KeyDecoder().push(bytes).map((key) => key.name)).toEqual([name])
  })

  test('Esc is told from the start of a sequence by what follows', () => {
    const decoder = new KeyDecoder()
    expect([decoder.push('\x1b'), decoder.push('[B'), decoder.settle()]).toEqual([[], [{ name: 'down' }], []])
    expect([decoder.push('\x1b'), decoder.settle()]).toEqual([[], [{ name: 'escape' }]])
  })

  test('a paste is one key wherever it is cut, and nothing in it is pressed', () => {
    const text = 'y\r\x1b[B\r\x03 é'
    const bytes = `\x1b[200~${text}\x1b[201~\r`
    for (let cut = 0; cut <= bytes.length; cut++) {
      const decoder = new KeyDecoder()
      const keys = [...decoder.push(bytes.slice(0, cut)), ...decoder.push(bytes.slice(cut))]
      expect(keys).toEqual([{ name: 'paste', text }, { name: 'enter' }])
    }
  })

  test('several lines in one read are a paste, and one line with its Enter is not', () => {
    expect(new KeyDecoder().push('one\rtwo\r')).toEqual([{ name: 'paste', text: 'one\rtwo\r' }])
    expect(new KeyDecoder().push('one\r')).toEqual([{ name: 'text', text: 'one' }, { name: 'enter' }])
  })
})

describe('the editor', () => {
  test.each([
    ['a👨‍👩‍👧|b', ['backspace'], 'a|b'],
    ['|e\u0301x', ['delete'], '|x'],
    ['one two/three|', ['ctrl+w'], 'one |'],
    ['one two/three|', ['alt+backspace'], 'one two/|'],
    ['one\ntw|o', ['ctrl+k', 'home', 'ctrl+y'], 'one\no|tw'],
    ['one\ntwo|', ['ctrl+u', 'ctrl+_'], 'one\ntwo|'],
    ['|größe zwei', ['alt+f'], 'größe| zwei'],
    ['日本語\nabcd|e', ['up'], '日本|語\nabcde'],
    ['long li|ne\n\nx', ['down'], 'long line\n|\nx'],
  ])('%j after %j is %j', (before, keys, after) => {
    const editor = new Editor()
    editor.set(before.replace('|', ''), before.indexOf('|'))
    for (const key of keys) editor.press(key)
    expect(`${editor.text.slice(0, editor.cursor)}|${editor.text.slice(editor.cursor)}`).toBe(after)
  })

  test('wraps without losing a character, and keeps the cursor inside', () => {
    const texts = fc.string({ unit: fc.constantFrom('a', 'word', ' ', '\n', '語', '👍🏽'), maxLength: 60 })
    fc.assert(
      fc.property(texts, fc.integer({ min: 4, max: 30 }), (text, width) => {
        const editor = new Editor()
        editor.set(text)
        const { rows, cursor } = editor.view(width)
        expect(rows.join('')).toBe(text.replaceAll('\n', ''))
        expect(Math.max(cursor.x, ...rows.map(cellsOf))).toBeLessThan(width)
      }),
    )
  })
})

describe('the composer', () => {
  const commands = ['diff', 'model', 'mcp'].map((name) => ({ name, summary: '' }))
  const dir = folderWith({ 'src/main.ts': '', '.hidden': '' })
  function typed(...keys) {
    const composer = new Composer((before) => suggest(before, commands, dir))
    const sent = keys.map((key) => composer.press(typeof key === 'string' ? { name: key } : key))
    return { composer, sent: sent.at(-1) }
  }
  const text = (text: string) => ({ name: 'text', text })

  test('a long paste is one token, which is sent whole and deleted whole', () => {
    const paste = { name: 'paste', text: `${numberedLines(50).replaceAll('\n', '\r')}$& \x1b[2J` }
    const { composer } = typed(text('See '), paste)
    expect([composer.editor.text, composer.text]).toEqual(['See [Paste 1: 51 lines]', `See ${numberedLines(50)}$& `])
    expect(typed(text('See '), paste, 'backspace').composer.text).toBe('See ')
  })

  test('a backslash before Enter makes a new line', () => {
    expect(typed(text('a\\'), 'enter')).toMatchObject({ composer: { text: 'a\n' }, sent: false })
  })

  test('Tab completes, and Enter runs a command but takes no path unasked', () => {
    expect(typed(text('/m'), 'down', 'tab')).toMatchObject({ composer: { text: '/mcp ' }, sent: false })
    expect(typed(text('/d'), 'enter')).toMatchObject({ composer: { text: '/diff ' }, sent: true })
    expect(typed(text('Read @'), 'tab', 'tab').composer.text).toBe('Read @src/main.ts')
    expect(typed(text('Read @s'), 'enter')).toMatchObject({ composer: { text: 'Read @s' }, sent: true })
  })

  test('takes the path of a dropped file', () => {
    expect(["'/a b/c.png'", '/a\\ b/c.png'].map(hostPath)).toEqual(['/a b/c.png', '/a b/c.png'])
  })
})

test('history is private, is by folder, survives a torn line, and gives the draft back', () => {
  const file = join(folderWith(), 'history')
  for (const [dir, text] of [
    ['/a', 'one'],
    ['/b', 'other'],
    ['/a', 'two\nlines'],
  ])
    new History(file, dir).add(text)
  expect(statSync(file).mode & 0o777).toBe(0o600)
  const torn = join(folderWith({ history: `${readFileSync(file)}{"dir":` }), 'history')
  const history = new History(torn, '/a')
  const steps = [1, 1, 1, -1, -1, -1].map((by) => history.step(by, 'draft'))
  expect(steps).toEqual(['two\nlines', 'one', undefined, 'two\nlines', 'draft', undefined])
})
