import { execFileSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { mergeLines } from '../../src/protocol/merge/lines.js'
import { applyChanges } from '../../src/sdk/folder/apply.js'
import { filePatch } from '../../src/sessions/patch-format.js'
import { contentsOf, folderWith, git } from '../support/folders.js'

const isLink = (entry) => typeof entry.link === 'string'

function versionOf(entry) {
  if (entry === undefined) return null
  if (isLink(entry)) return { mode: '120000', bytes: Buffer.from(entry.link) }
  return { mode: entry.mode & 0o100 ? '100755' : '100644', bytes: Buffer.from(entry.bytes ?? entry) }
}

function differences(base, theirs) {
  const paths = [...new Set([...Object.keys(base), ...Object.keys(theirs)])].sort()
  return paths
    .map((path) => ({ path, before: versionOf(base[path]), after: versionOf(theirs[path]) }))
    .filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after))
}

/** Applies what turned `base` into `theirs`, as a daemon would send it. */
function apply(root: string, base, theirs) {
  const packets = differences(base, theirs).map((change) => ({
    head: { ...change, beforeBytes: change.before?.bytes.length ?? 0 },
    body: Buffer.concat([change.before, change.after].flatMap((side) => (side ? [side.bytes] : []))),
  }))
  return applyChanges(root, packets)
}

const content = fc.oneof(
  fc.string({ unit: fc.constantFrom('a\n', 'b\r\n', '\n', 'é', '-- x\n', '\ufeff') }),
  fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from([0xff, ...bytes])),
)
const entry = fc.oneof(
  content,
  content.map((bytes) => ({ bytes, mode: 0o755 })),
  fc.constantFrom({ link: 'a' }, { link: '../x' }),
)
const tree = fc
  .dictionary(fc.constantFrom('a', 'a/b', 'a/b/c', 'a.b', 'sp ace', 'q"uo\\te', 'new\nline', '🤣/é'), entry, {
    noNullPrototype: true,
  })
  .map((files) =>
    Object.fromEntries(
      Object.entries(files).filter(([path]) => !Object.keys(files).some((other) => path.startsWith(`${other}/`))),
    ),
  )

test('any tree becomes any other', async () => {
  await fc.assert(
    fc.asyncProperty(tree, tree, async (base, theirs) => {
      const root = folderWith(base)
      await apply(root, base, theirs)
      expect(contentsOf(root)).toEqual(theirs)
    }),
    { numRuns: 300 },
  )
})

test('git apply reads every patch that we write', () => {
  fc.assert(
    fc.property(tree, tree, (base, theirs) => {
      // git refuses to write under a name that was a symlink, whoever wrote the patch.
      fc.pre(
        !Object.keys(theirs).some((path) =>
          Object.keys(base).some((old) => isLink(base[old]) && path.startsWith(`${old}/`)),
        ),
      )
      const root = folderWith(base)
      git(root, 'init')
      const input = differences(base, theirs).map(
        ({ path, before, after }) => filePatch(path, before, after, true).text,
      )
      execFileSync('git', ['apply', '--allow-empty'], { cwd: root, input: input.join(''), stdio: 'pipe' })
      expect(contentsOf(root)).toEqual(theirs)
    }),
  )
})

describe('apply refuses, and changes nothing, for a path that', () => {
  test.each([
    ['leaves the folder', ['../x', 'a/../../x', '/tmp/x', 'a//b', './a', 'a\0b']],
    [
      'touches .git',
      ['.git/config', 'sub/.git/hooks/x', '.git', '.GIT/config', '.git./x', 'git~1/x', '.g\u200cit/x', 'a\\.git\\x'],
    ],
    ['passes through the symlink', ['out/x', 'out/deep/x']],
  ])('%s', async (problem, paths) => {
    for (const path of paths) {
      const outside = folderWith()
      const root = folderWith({ out: { link: outside } })
      await expect(apply(root, {}, { '!first': 'x', [path]: 'x' })).rejects.toMatchObject({
        code: 'unsafe_path',
        message: expect.stringContaining(problem),
      })
      expect([readdirSync(root), readdirSync(outside)]).toEqual([['out'], []])
    }
  })

  test('passes through a symlink that the same diff makes', async () => {
    const outside = folderWith()
    const root = folderWith({ kept: 'old' })
    const theirs = { kept: 'new', out: { link: outside }, 'out/x': 'x' }
    await expect(apply(root, { kept: 'old' }, theirs)).rejects.toMatchObject({ code: 'unsafe_path' })
    expect([contentsOf(root), readdirSync(root), readdirSync(outside)]).toEqual([{ kept: 'old' }, ['kept'], []])
  })
})

test.each([
  ['changed on both sides', { f: '1\n' }, { f: '2\n' }, { f: '3\n' }],
  ['changed on both sides', { f: '\0a\nb\nc\n' }, { f: '\0A\nb\nc\n' }, { f: '\0a\nb\nC\n' }],
  ['changed on both sides', { f: '1\n' }, { f: { link: 'elsewhere' } }, { f: '3\n' }],
  ['added on both sides', {}, { f: 'a secret that was left out' }, { f: 'new' }],
  ['deleted here', { f: '1\n' }, {}, { f: '3\n' }],
  ['deleted in the sandbox', { f: '1\n' }, { f: '2\n' }, {}],
  ['a folder with other files', { 'f/a': '1' }, { 'f/a': '1', 'f/mine': '2' }, { f: '3' }],
  ['f is a file here', {}, { f: 'mine' }, { 'f/a': '1' }],
])('a conflict changes nothing: %s', async (reason, base, ours, theirs) => {
  const root = folderWith(ours)
  await expect(apply(root, base, { ...theirs, harmless: 'x' })).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining(reason),
  })
  expect(contentsOf(root)).toEqual(ours)
})

test('a file keeps its permissions, and a run bit merges with an edit', async () => {
  const root = folderWith({ private: { bytes: '1', mode: 0o600 }, script: { bytes: 'edited', mode: 0o640 } })
  await apply(root, { private: '1', script: 'old' }, { private: '2', script: { bytes: 'old', mode: 0o755 } })
  expect(contentsOf(root)).toEqual({ private: { bytes: '2', mode: 0o600 }, script: { bytes: 'edited', mode: 0o750 } })
})

test('a merge agrees with git merge-file', () => {
  const lines = Array.from({ length: 14 }, (_, n) => `line ${n}\n`)
  const change = fc.constantFrom(
    () => '',
    (line) => `new ${line}`,
    (line) => `${line}after ${line}`,
  )
  const edited = fc
    .dictionary(fc.nat(13).map(String), change, { maxKeys: 3 })
    .map((changes) => lines.map((line, n) => changes[n]?.(line) ?? line).join(''))
  fc.assert(
    fc.property(edited, edited, (ours, theirs) => {
      const base = lines.join('')
      let expected: string | undefined
      try {
        expected = git(folderWith({ ours, base, theirs }), 'merge-file', '--diff3', '-p', 'ours', 'base', 'theirs')
      } catch (error) {
        expect(error.stdout).toContain('<<<<<<<')
      }
      expect(mergeLines(...[base, ours, theirs].map((text) => Buffer.from(text)))?.toString()).toBe(expected)
    }),
    { numRuns: 200 },
  )
})
