import { generateKeyPairSync } from 'node:crypto'
import { existsSync, rmSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { decodePackets } from '../../src/protocol/packets.js'
import { walk } from '../../src/protocol/walk.js'
import { inheritedRules } from '../../src/sdk/folder/inherited-rules.js'
import { Source } from '../../src/sdk/folder/source.js'
import { folderWith, git, put, repositoryWith } from '../support/folders.js'

async function copy(dir: string, options = {}) {
  const source = await Source.scan(dir, { include: [], exclude: '/nowhere', ...options })
  const files = {}
  for await (const { head, body } of decodePackets(source.packets(), { headBytes: 1e4, bodyBytes: 1e6 }))
    if (head.path) files[head.path] = `${body}`
  return {
    files,
    paths: Object.keys(files),
    leftOut: source.leftOut.map(({ path }) => path).sort(),
    notices: source.notices(),
  }
}

test('a repository gives tracked and unignored files as they stand', async () => {
  const dir = repositoryWith({ '.gitignore': '*.log\n', 'tracked.log': '', edited: 'old', deleted: '' })
  put(dir, { edited: 'new', untracked: '', 'ignored.log': '', excluded: '', '.git/info/exclude': 'excluded\n' })
  rmSync(join(dir, 'deleted'))
  expect((await copy(dir)).files).toEqual({ '.gitignore': '*.log\n', edited: 'new', 'tracked.log': '', untracked: '' })
})

test('a plain folder follows its .gitignore files, saved with a BOM and CRLF or not', async () => {
  const dir = folderWith({
    '.gitignore': '\ufeff*.log\r\nbuild/ \r\n',
    'sub/.gitignore': '!keep.log\n/local\n',
    ...Object.fromEntries(
      ['a.log', 'build/x', 'sub/keep.log', 'sub/other.log', 'sub/local', 'local', '...'].map((path) => [path, '']),
    ),
  })
  expect((await copy(dir)).paths).toEqual(['...', '.gitignore', 'local', 'sub/.gitignore', 'sub/keep.log'])
})

test('a worktree, submodules and nested repositories come with their files and without .git', async () => {
  const dir = repositoryWith({ top: '' })
  git(dir, 'submodule', 'add', repositoryWith({ '.gitignore': 'junk\n', inner: '' }), 'lib')
  git(dir, 'commit', '-m', 'Add a submodule')
  put(dir, { 'lib/junk': '', 'lib/fresh': '', 'nested/file': '' })
  git(join(dir, 'nested'), 'init')
  expect((await copy(dir)).paths).toEqual([
    '.gitmodules',
    'lib/.gitignore',
    'lib/fresh',
    'lib/inner',
    'nested/file',
    'top',
  ])

  const worktree = join(folderWith(), 'tree')
  git(dir, 'worktree', 'add', worktree)
  expect((await copy(worktree)).paths).toEqual(['.gitmodules', 'top'])
})

test('a folder inside a repository gives its own files, even if the repository ignores it', async () => {
  const dir = repositoryWith({ '.gitignore': '*.log\nscratch/\n', 'part/a': '', other: '' })
  put(dir, { 'part/b.log': '', 'scratch/c': '' })
  expect((await copy(join(dir, 'part'))).paths).toEqual(['a'])
  expect((await copy(join(dir, 'scratch'))).paths).toEqual(['c'])
})

test('a repository that git cannot read is an error, in a folder inside it too', async () => {
  const dir = repositoryWith({ '.gitignore': 'credentials.json\n', 'part/a': '' })
  put(dir, { '.git/index': 'damaged' })
  await expect(copy(join(dir, 'part'))).rejects.toMatchObject({ code: 'io_error' })
})

test('the rules from outside a folder mean inside it what they mean to git', async () => {
  const rules = '*.log\n!keep.log\n/top\npackages/*/dist/\n**/app/gen\n/other/**\npackages/**/tmp\n'
  const names = [
    'a.log',
    'keep.log',
    'top',
    'dist/x',
    'src/dist/x',
    'gen',
    'x/app/gen',
    'other/x',
    'y/tmp',
    'mine',
    'near',
  ]
  const dir = repositoryWith({ '.gitignore': rules, 'packages/.gitignore': '/app/near\n' })
  const root = join(dir, 'packages/app')
  put(dir, { '.git/info/exclude': 'mine\n' })
  put(root, Object.fromEntries(names.map((name) => [name, ''])))
  const kept = [...walk(root, { rules: await inheritedRules(root) })].sort()
  expect(kept).toEqual(['keep.log', 'other/x', 'src/dist/x', 'top'])
  expect(kept).toEqual((await copy(root)).paths)

  put(dir, { '.gitignore': '*\n' })
  expect(await inheritedRules(root)).toEqual([])
})

test('no symlink is followed, not even one that has replaced a tracked folder', async () => {
  const outside = folderWith({ file: 'private' })
  const dir = repositoryWith({ 'folder/file': 'public' })
  rmSync(join(dir, 'folder'), { recursive: true })
  put(dir, { folder: { link: outside } })
  expect((await copy(dir)).files).toEqual({ folder: outside })
})

test("listing runs nothing that the repository's config names", async () => {
  const dir = repositoryWith({ a: '' })
  git(dir, 'config', 'core.fsmonitor', `touch ${dir}/ran`)
  await copy(dir)
  expect(existsSync(join(dir, 'ran'))).toBe(false)
})

test('likely secrets are left out and named, and include brings them in', async () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' })
  const secrets = {
    '.ENV.Production': '',
    '.env': '',
    '.npmrc': '//registry.invalid/:_authToken=abc',
    'account.json': JSON.stringify({ private_key: key }),
    'deploy/id_ed25519': '',
    'tls/server.pem': key.replaceAll('\n', '\r\n'),
  }
  const harmless = {
    '.env.example': '',
    'env.js': '',
    'id_rsa.pub': '',
    'parse.js': '"-----BEGIN PRIVATE KEY-----"',
    'sub/.npmrc': '_authToken=$TOKEN',
  }
  const dir = repositoryWith({ ...secrets, ...harmless, '.gitignore': 'data/\n' })
  put(dir, { 'data/big.csv': '' })

  const plain = await copy(dir)
  expect(plain.leftOut).toEqual(Object.keys(secrets))
  expect(plain.paths).toEqual([...Object.keys(harmless), '.gitignore'].sort())

  const widened = await copy(dir, { include: ['./.env', '*.pem', 'data', 'typo'] })
  expect(widened.paths.filter((path) => !plain.paths.includes(path))).toEqual([
    '.env',
    'data/big.csv',
    'tls/server.pem',
  ])
  expect(widened.notices.at(-1)).toBe('No file matches the pattern to include, typo.')
})

test("Hutch's own home is never copied", async () => {
  const dir = folderWith({ a: '', '.hutch/hutch.db': '' })
  expect((await copy(dir, { exclude: join(dir, '.hutch') })).paths).toEqual(['a'])
})

test('a huge file is left out, and a huge folder is refused before anything is read', async () => {
  const dir = folderWith(Object.fromEntries(Array.from({ length: 22 }, (_, n) => [n, ''])))
  truncateSync(join(dir, '0'), 101 * 2 ** 20)
  expect((await copy(dir)).notices).toEqual(['Left out because it is over 100 MiB: 0.'])
  for (let n = 1; n < 22; n++) truncateSync(join(dir, `${n}`), 100 * 2 ** 20)
  await expect(copy(dir)).rejects.toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('2 GiB') })
})
