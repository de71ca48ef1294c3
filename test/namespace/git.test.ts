import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { commit, contentsOf, folderWith, git, numberedLines, put, repositoryWith } from '../support/folders.js'
import { Home, sh, succeeds, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home(provider.variables)
home.configure('sandbox: { backend: namespace }')

const KEY = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' })
const LIST = numberedLines(9)
const SOUND = 'git fsck --strict --no-dangling; git status --short'

async function open(dir: string, options = {}) {
  const notices = []
  const onProgress = ({ text }) => /git history/.test(text) && notices.push(text)
  return Object.assign(await home.open({ dir, onProgress, ...options }), { notices })
}

const changed = async (session) => (await session.diff()).files.map(({ path }) => path).join(' ')
const headOf = (dir: string) => git(dir, 'rev-parse', 'HEAD').trim()
const subjects = (dir: string, range: string) => git(dir, 'log', '--reverse', '--format=%s', range).trim().split('\n')

function repositoryOf(count: number): string {
  const dir = repositoryWith({ n: '1' })
  for (let n = 2; n <= count; n++) commit(dir, `Commit ${n}`, { n: `${n}` })
  return dir
}

function clone(from: string, ...options: string[]): string {
  const dir = folderWith()
  git(dir, 'clone', ...options, `file://${from}`, '.')
  return dir
}

describe('history', () => {
  test('has the real commits of HEAD, merges too, and nothing else of the repository', async () => {
    const dir = repositoryWith({ a: '1\n' })
    git(dir, 'checkout', '-b', 'side')
    commit(dir, 'Side', { b: '' })
    git(dir, 'checkout', '-b', 'feature/x', 'HEAD~')
    commit(dir, 'Second', { a: '2\n' })
    git(dir, 'merge', 'side', '-m', 'Merge')
    git(dir, 'checkout', 'side')
    commit(dir, 'PRIVATE', { c: 'PRIVATE' })
    git(dir, 'checkout', '-')
    put(dir, { a: 'PRIVATE', '.git/hooks/pre-commit': 'PRIVATE' })
    git(dir, 'stash')
    git(dir, 'remote', 'add', 'origin', 'https://PRIVATE.invalid')

    await using session = await open(dir)
    expect(await sh(session, `${SOUND}; git log --format='%H %P %an %ad %s'`)).toBe(
      git(dir, 'log', '--format=%H %P %an %ad %s').trim(),
    )
    const rest = `git for-each-ref --format='%(refname)'; git reflog; grep -r PRIVATE .git; git cat-file --batch-all-objects --batch | grep -ac PRIVATE; true`
    expect([await sh(session, rest), session.notices]).toEqual(['refs/heads/feature/x\n0', []])
  })

  test('has no version of a file that the copy would exclude, under any name', async () => {
    const dir = repositoryWith({ 'app/a': '1', 'app/kept.log': 'old', outside: '' })
    commit(dir, 'Add', {
      ...{ 'app/.env': 'PRIVATE 1', 'app/key.txt': KEY, 'app/out/x': 'PRIVATE 2', 'app/settings': 'PRIVATE 3' },
      ...{ 'app/config': KEY, 'app/later': 'PRIVATE 4', 'app/.env.test': 'wanted', 'app/mine': 'PRIVATE 5' },
    })
    commit(dir, 'PRIVATE 6', { outside: 'PRIVATE 7' })
    commit(dir, `Paste\n\n${KEY}`, { 'app/a': '2' })
    commit(dir, 'Clean', {
      ...{ 'app/.env': null, 'app/key.txt': null, 'app/out/x': null, 'app/.env.test': null, 'app/mine': null },
      ...{ 'app/settings': null, 'app/prod.env': 'PRIVATE 3', 'app/config': 'clean', 'app/kept.log': 'new' },
      ...{ 'app/.gitignore': 'out/\n*.log\n', '.gitignore': '/app/mine\n' },
    })
    put(dir, { 'app/later': KEY })

    await using session = await open(join(dir, 'app'), { include: ['.env.test'] })
    expect(await sh(session, 'git cat-file --batch-all-objects --batch | grep -ac PRIVATE; true')).toBe('0')
    expect((await sh(session, `${SOUND}; git log --format=%s --name-only | grep .`)).split('\n')).toEqual([
      ...['Clean', '.env.test', '.gitignore', 'config', 'kept.log'],
      ...[
        'This message was left out because it looks like a secret',
        'a',
        'Add',
        '.env.test',
        'First',
        'a',
        'kept.log',
      ],
    ])
  })

  test('is cut at its limits, with a notice, and can be turned off', async () => {
    const dir = repositoryWith({ big: randomBytes(2 ** 21) })
    commit(dir, 'Second', { big: null })
    const third = commit(dir, 'Third', { a: '' })
    const seen = async (history) => {
      await using session = await open(dir, { history })
      return [
        await sh(session, `${SOUND}; git log --format=%s; git rev-parse HEAD | grep -c ${third}; true`),
        ...session.notices,
      ]
    }
    expect(await seen(1)).toEqual(['Third\n1', expect.stringMatching(/Only 1 .* the limit is 1\./)])
    expect(await seen({ sizeMiB: 1 })).toEqual(['Third\nSecond\n1', expect.stringMatching(/Only 2 .* over 1 MiB/)])
    expect(await seen(false)).toEqual(['The folder as it was copied in\n0'])
    for (const history of [-1, 1.5, 'all', { commits: 1e6 }])
      await expect(open(dir, { history })).rejects.toMatchObject({ code: 'invalid_argument' })
  })

  test('of a shallow or a partial clone is what that has, and nothing is fetched', async () => {
    const origin = repositoryOf(3)
    git(origin, 'config', 'uploadpack.allowFilter', 'true')
    await using shallow = await open(clone(origin, '--depth=2'))
    expect([await sh(shallow, `${SOUND}; git log --format=%s`), shallow.notices]).toEqual(['Commit 3\nCommit 2', []])

    const dir = folderWith()
    git(dir, 'clone', '--filter=blob:none', '--no-checkout', `file://${origin}`, '.')
    git(dir, 'fetch', 'origin', git(origin, 'rev-parse', 'HEAD:n').trim())
    git(dir, 'reset', '--hard')
    const packs = () => readdirSync(join(dir, '.git/objects/pack'))
    const before = packs()
    await using partial = await open(dir)
    expect([await sh(partial, `${SOUND}; git log --format=%H; touch new`), partial.notices, packs()]).toEqual([
      headOf(dir),
      [expect.stringContaining('lacks objects')],
      before,
    ])
    expect(await partial.apply({ branch: 'b' })).toMatchObject({ base: headOf(dir), files: ['new'] })
  })

  test('a SHA-256 repository goes the whole way, from before its first commit', async () => {
    const dir = folderWith({ a: '1\n' })
    git(dir, 'init', '--object-format=sha256', '--initial-branch=trunk')
    await using session = await open(dir)
    expect(await sh(session, `${SOUND}; git log --format=%s; touch b`)).toBe('The folder as it was copied in')
    await expect(session.apply({ branch: 'trunk' })).rejects.toMatchObject({ code: 'conflict' })
    expect(await session.apply({ branch: 'early' })).toMatchObject({ base: null, commits: { length: 1 } })

    const first = commit(dir, 'First', { a: '2\n' })
    await session.sync()
    expect(await sh(session, `${SOUND}; git log --format=%H; git add b; git commit -qm Mine`)).toBe(`?? b\n${first}`)
    await session.apply({ branch: 'late' })
    expect([subjects(dir, 'late'), git(dir, 'fsck', '--strict')]).toEqual([['First', 'Mine'], ''])
  })

  test("with a cached set-up is today's", async () => {
    const dir = repositoryOf(1)
    const setup = { command: 'date +%N > ~/stamp; git gc -q', cacheKey: 'k' }
    await using first = await open(dir, { setup })
    commit(dir, 'Second', { n: '2' })
    await using second = await open(dir, { setup })
    expect(await sh(second, `${SOUND}; git log --format=%s; cat ~/stamp`)).toBe(
      `Second\nFirst\n${await sh(first, 'cat ~/stamp')}`,
    )
  })
})

describe('sync', () => {
  test("merges the folder's changes with the copy's exclusions, and leaves only the agent's work to see", async () => {
    const dir = repositoryWith({ list: LIST, gone: '', swap: '', run: '', turns: 'plain', '.gitignore': '*.log\n' })
    await using session = await open(dir, { include: ['*.keep.log'] })
    await sh(session, `sed -i 's/line 1/agent/' list; touch staged; git add staged`)
    commit(dir, 'Second', { list: LIST.replace('line 9', 'owner'), gone: null })
    for (const name of ['swap', 'run']) rmSync(join(dir, name))
    put(dir, { 'swap/x': '', run: { bytes: '', mode: 0o755 }, link: { link: 'list' }, turns: KEY })
    put(dir, { '.env': 'PRIVATE', 'a.log': 'PRIVATE', 'a.keep.log': '' })

    const result = JSON.parse(await succeeds(home.cli(['sync', session.id, '--json'])))
    expect(result.files.map(({ path, status }) => `${status} ${path}`)).toEqual([
      ...[
        'added a.keep.log',
        'deleted gone',
        'added link',
        'modified list',
        'modified run',
        'deleted swap',
        'added swap/x',
      ],
    ])
    expect(result).toMatchObject({ merged: ['list'], commits: 1, leftOut: [{ path: '.env' }, { path: 'turns' }] })
    expect(
      await sh(
        session,
        `${SOUND}; git log --format=%s HEAD~; sed -n '1p;9p' list; test -x run && cat turns; grep -r PRIVATE .; true`,
      ),
    ).toBe(` M list\nA  staged\nSecond\nFirst\nagent\nowner\nplain`)
    await sh(session, 'touch .env')
    expect(await session.diff()).toMatchObject({
      files: [{ path: 'list', linesAdded: 1, linesRemoved: 1 }, { path: 'staged' }],
      leftOut: [{ path: '.env' }],
    })
    expect(await succeeds(home.cli(['sync', session.id]))).toBe(`Nothing has changed in ${dir}\n`)

    await session.apply()
    commit(dir, 'Third', { list: readFileSync(join(dir, 'list')), staged: '' })
    expect((await session.sync()).files).toEqual([])
    expect([await sh(session, `${SOUND}; git log --format=%s HEAD~`), await changed(session)]).toEqual([
      '?? .env\nThird\nSecond\nFirst',
      '',
    ])
  })

  test('and a branch work without git in the guest, whose repository catches up once it has git', async () => {
    const dir = repositoryWith({ a: '1\n' })
    await using session = await open(dir)
    await sh(session, 'mv /usr/bin/git /usr/bin/hidden', { user: 'root' })
    await sh(session, 'touch mine')
    commit(dir, 'Second', { a: '2\n' })
    expect([(await session.sync()).notices, await sh(session, 'cat a')]).toEqual([[], '2'])
    expect(await session.apply({ branch: 'b' })).toMatchObject({
      base: headOf(dir),
      commits: { length: 1 },
      notices: [],
    })

    await sh(session, 'mv /usr/bin/hidden /usr/bin/git', { user: 'root' })
    const third = commit(dir, 'Third', { b: '' })
    await session.sync()
    expect(await sh(session, `${SOUND}; git rev-parse HEAD`)).toBe(`?? mine\n${third}`)
  })

  test('changes nothing on a conflict, in a turn, or in the middle of a merge', async () => {
    const dir = folderWith({ a: '1\n', b: '1\n', c: '1\n' })
    await using session = await open(dir, { approve: () => true })
    const onEvent = ({ kind }) => kind === 'approval' && expect(session.sync()).rejects.toMatchObject({ code: 'busy' })
    const command = 'echo agent > b; rm c'
    await turn(session, provider.script({ calls: [['run_command', { command }]] }, { text: 'Done.' }), { onEvent })
    put(dir, { a: 'owner\n', b: 'owner\n', c: 'owner\n' })
    const state = 'cat a b; ls -A . .git/objects/pack; git rev-parse HEAD'
    const before = [await sh(session, state), (await session.diff()).id]
    await expect(session.sync()).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringContaining('b: changed on both sides\n  c: deleted in the sandbox, changed in the folder'),
    })
    expect([await sh(session, state), (await session.diff()).id]).toEqual(before)

    await sh(session, 'git checkout -q b c; touch .git/MERGE_HEAD')
    await expect(session.sync()).rejects.toThrow('in the middle of a merge')
    await sh(session, 'rm -r .git')
    expect([(await session.sync()).notices, await sh(session, 'cat a b c'), await changed(session)]).toEqual([
      [],
      'owner\nowner\nowner',
      '',
    ])
  })

  test("after a rewind or a fork, the diff never undoes the owner's work", async () => {
    const dir = repositoryWith({ list: LIST, gone: '' })
    await using session = await open(dir, { approve: () => true })
    const run = (command) =>
      turn(session, provider.script({ calls: [['run_command', { command }]] }, { text: 'Done.' }))
    await run(`sed -i 's/line 1/agent/' list`)
    commit(dir, 'Second', { list: LIST.replace('line 9', 'owner'), gone: null, added: '' })
    await session.sync()
    await run('touch later')

    await using fork = await session.fork({ turn: 1 })
    expect([await sh(fork, 'echo *'), await changed(fork)]).toEqual(['gone list', 'list'])
    await session.rewind(0)
    expect(await changed(session)).toBe('')
    expect([(await session.sync()).files.length, await sh(session, `${SOUND}; git rev-parse HEAD`)]).toEqual([
      3,
      headOf(dir),
    ])
    await session.rewind(2)
    expect([await sh(session, 'echo *'), await changed(session)]).toEqual(['added later list', 'later list'])
    await fork.apply()
    expect(contentsOf(dir)).toEqual({ added: '', list: LIST.replace('line 1', 'agent').replace('line 9', 'owner') })
  })
})

describe('a branch', () => {
  test("has the agent's commits and then the rest, and the host is otherwise untouched and runs nothing", async () => {
    const dir = repositoryWith({ 'app/a': '1\n', 'app/.env': 'REAL', 'app/gone': '', 'app/own': '', outside: '' })
    const ran = join(folderWith(), 'ran')
    put(dir, { 'app/own': 'staged', 'app/notes': 'untracked' })
    git(dir, 'add', 'app/own')
    const session = await open(join(dir, 'app'))
    await sh(
      session,
      `echo 2 > a; echo FAKE > .env; echo '* filter=x' > .gitattributes; touch draft; git add -A
       git commit -qm 'Één' -m $'Body \\e[31m' --author 'Zoë <z@example.invalid>' --date '1700000000 +0530'
       git mv draft final; git rm -q gone; git commit -qm Two; chmod +x final; ln -s a link`,
    )
    const { patch } = await session.diff()
    await session.close()
    put(dir, { '.git/hooks/reference-transaction': { bytes: `#!/bin/sh\ntouch ${ran}`, mode: 0o755 } })
    git(dir, 'config', 'filter.x.clean', `touch ${ran}`)
    const state = () => [contentsOf(dir), readFileSync(join(dir, '.git/index')), git(dir, 'log', '--format=%H')]
    const before = state()

    expect(await succeeds(home.cli(['apply', session.id, '--branch', 'fix/it', '--yes']))).toContain('with 3 commits')
    expect([state(), existsSync(ran), git(dir, 'fsck', '--strict')]).toEqual([before, false, ''])
    expect(subjects(dir, 'HEAD..fix/it')).toEqual(['Één', 'Two', 'Changes that the agent left uncommitted'])
    expect(git(dir, 'show', '--format=%an %ae %ad%n%b', '--date=raw', '--name-only', 'fix/it~2')).toBe(
      'Zoë z@example.invalid 1700000000 +0530\nBody \n\n\napp/.gitattributes\napp/a\napp/draft\n',
    )
    expect(git(dir, 'diff', '--no-renames', '--full-index', '--relative=app', 'HEAD', 'fix/it')).toBe(patch)
    expect(git(dir, 'diff', '--name-only', 'HEAD', 'fix/it', '--', 'outside', 'app/.env')).toBe('')
    expect(await succeeds(home.cli(['audit', '--json']))).toContain('"branch":"fix/it"')
  })

  test('is refused for a bad or a taken name, a plain folder and a submodule, and is not made of nothing', async () => {
    const main = repositoryWith({ a: '' })
    git(main, 'submodule', 'add', repositoryWith({ inner: '' }), 'lib')
    git(main, 'commit', '-m', 'Add a submodule')
    const dir = join(folderWith(), 'tree')
    git(main, 'worktree', 'add', '-b', 'taken/x', dir)
    git(dir, 'submodule', 'update', '--init')
    await using session = await open(dir)
    const refs = git(dir, 'for-each-ref')
    const codeOf = (branch) => session.apply({ branch }).catch(({ code }) => code)
    for (const name of ['', 'a..b', '-f', 'HEAD', 'a b', '@{-1}', 'x.lock', undefined])
      expect(await codeOf(name)).toBe('invalid_argument')
    for (const name of ['taken', 'taken/x', 'taken/x/y']) expect(await codeOf(name)).toBe('conflict')
    expect(await session.apply({ branch: 'b' })).toMatchObject({ tip: null, commits: [] })
    expect(await sh(session, `${SOUND}; git rev-parse HEAD~; echo 2 > lib/inner`)).toBe(headOf(dir))
    await expect(session.apply({ branch: 'b' })).rejects.toThrow('lib/inner: lib is a submodule')
    expect(git(dir, 'for-each-ref')).toBe(refs)

    await sh(session, 'git checkout -q lib; echo 2 > a')
    await session.apply({ branch: 'b' })
    expect(git(main, 'diff', '--name-only', 'HEAD', 'b')).toBe('a\n')
    rmSync(join(dir, '.git'))
    await expect(session.apply({ branch: 'c' })).rejects.toThrow('not part of a git repository')
  })

  test("ends at the reviewed diff, keeps the owner's edits apart, and does not repeat what was applied", async () => {
    const dir = repositoryWith({ list: LIST })
    put(dir, { list: LIST.replace('line 9', 'owner') })
    await using session = await open(dir)
    await sh(session, `touch early; git add early; git commit -qm Early`)
    await session.apply()
    await sh(session, `sed -i 's/line 1/agent/' list; git commit -qam Edit`)
    const diff = await session.diff()
    await session.apply({ branch: 'one' })
    expect(subjects(dir, 'HEAD..one')).toEqual(['Uncommitted changes that the agent started from', 'Edit'])

    const head = commit(dir, 'Second', { list: LIST.replace('line 9', 'owner'), early: '' })
    await sh(session, 'echo swapped > list; touch smuggled; git add -A; git commit -qm Late')
    expect(await session.apply({ ...diff, branch: 'two' })).toMatchObject({ base: head })
    expect(git(dir, 'diff', '--full-index', 'HEAD', 'two')).toBe(diff.patch)
  })

  test('that git would call dangerous is not made', async () => {
    const dir = repositoryWith({ a: '' })
    await using session = await open(dir)
    await sh(session, 'ln -s a .gitmodules')
    await expect(session.apply({ branch: 'b' })).rejects.toThrow(/git refuses its content.*gitmodules/)
    expect(git(dir, 'branch', '--list', 'b')).toBe('')
  })
})
