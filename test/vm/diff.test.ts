import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { contentsOf, folderWith, git, numberedLines, PNG, put, repositoryWith } from '../support/folders.js'
import { Home, sh } from '../support/hutch.js'

const home = new Home()
const summary = ({ files }) => files.map(({ status, path }) => `${status} ${path}`)

test('an edit, a PNG, a deletion, a run bit and a link, half of them committed, come back in bytes and modes', async () => {
  const original = {
    'edit.txt': 'old\r\n',
    'gone/deleted.txt': 'x\n',
    'run.sh': 'true\n',
    link: { link: 'edit.txt' },
    same: 'same\n',
  }
  const dir = repositoryWith(original)
  const head = git(dir, 'rev-parse', 'HEAD')
  await using session = await home.open({ dir })
  await session.sandbox.files.write('img/a.png', PNG)
  await sh(
    session,
    `printf 'new\\r\\n' > edit.txt; git add edit.txt img; git commit -qm Half; rm -r gone; chmod +x run.sh; ln -sfn same link; touch same`,
  )

  const diff = await session.diff()
  expect(summary(diff)).toEqual([
    'modified edit.txt',
    'deleted gone/deleted.txt',
    'added img/a.png',
    'modified link',
    'modified run.sh',
  ])
  expect(contentsOf(dir)).toEqual(original)

  await session.apply()
  const expected = {
    'edit.txt': 'new\r\n',
    'img/a.png': PNG,
    'run.sh': { bytes: 'true\n', mode: 0o755 },
    link: { link: 'same' },
    same: 'same\n',
  }
  expect(contentsOf(dir)).toEqual(expected)
  expect(readdirSync(dir).sort()).toEqual(['.git', 'edit.txt', 'img', 'link', 'run.sh', 'same'])
  expect(git(dir, 'rev-parse', 'HEAD')).toBe(head)

  const elsewhere = repositoryWith(original)
  execFileSync('git', ['apply'], { cwd: elsewhere, input: diff.patch, stdio: 'pipe' })
  expect(contentsOf(elsewhere)).toEqual(expected)
})

test('the copy has the files as they stand, with modes and links, in a clean repository of its own', async () => {
  const many = Object.fromEntries(Array.from({ length: 400 }, (_, n) => [`many/${'n'.repeat(n % 200)}${n}`, `${n}`]))
  const dir = repositoryWith({
    ...many,
    'a.b': '',
    'a/b': 'committed',
    'a-b': 'x'.repeat(4096),
    '🤣 "q".txt': 'é',
    '.gitignore': '*.log\n',
  })
  put(dir, {
    'a/b': 'edited',
    tool: { bytes: '', mode: 0o750 },
    out: { link: '/etc/passwd' },
    'x.log': '',
    '.env': 'KEY=1',
  })
  const notices = []
  await using session = await home.open({
    dir,
    onProgress: ({ level, text }) => level === 'notice' && notices.push(text),
  })

  expect(await sh(session, `stat -c '%n %a %U %s' a/b tool 🤣*; readlink out; ls -A; cat many/* | wc -c`)).toBe(
    ['a/b 644 user 6', 'tool 750 user 0', '🤣 "q".txt 644 user 2', '/etc/passwd']
      .concat(['.git', '.gitignore', 'a', 'a-b', 'a.b', 'many', 'out', 'tool', '🤣 "q".txt', '1090'])
      .join('\n'),
  )
  expect(await sh(session, 'git fsck --strict; git status --short; git log --format=%s; git remote')).toBe(
    'Uncommitted changes in the folder as it was copied in\nFirst',
  )
  expect(session.leftOut).toEqual([{ path: '.env', reason: 'it looks like a secret' }])
  expect(notices).toContainEqual(expect.stringMatching(/secret: \.env\. .*--include/))
  expect((await session.diff()).files).toEqual([])
})

test('folders that are renamed, swapped, replaced and put back are followed', async () => {
  const original = {
    'a/x': 'in a',
    'a/deep/y': 'deep',
    'b/x': 'in b',
    'c/old': 'old',
    'd/z': 'z',
    'e/w': 'w',
    file: 'f',
  }
  const dir = folderWith(original)
  await using session = await home.open({ dir })
  await sh(
    session,
    'mv a t; mv b a; mv t b; rm -r c; mkdir c; echo -n new > c/new; rm -r d; ln -s a d; rm file; mv e file',
  )
  await session.apply()
  expect(contentsOf(dir)).toEqual({
    'a/x': 'in b',
    'b/x': 'in a',
    'b/deep/y': 'deep',
    'c/new': 'new',
    d: { link: 'a' },
    'file/w': 'w',
  })

  await sh(
    session,
    'mv a t; mv b a; mv t b; mv c/new c/old; echo -n old > c/old; rm d; mkdir d; echo -n z > d/z; mv file e; echo -n f > file',
  )
  await session.apply()
  expect(contentsOf(dir)).toEqual(original)
})

test('ignored files stay out of the diff unless they came in or were committed, and .git never comes back', async () => {
  const dir = repositoryWith({ '.gitignore': '*.log\nbuild/\n', 'tracked.log': 'a\n' })
  await using session = await home.open({ dir })
  await sh(
    session,
    `mkdir -p build sub/.git .GIT .git/hooks; touch build/out new.log forced.log sub/.git/config .GIT/config .git/hooks/pre-commit
     echo b >> tracked.log; git add -f forced.log; truncate -s 101M huge; mkfifo fifo; touch $'bad\\xff'`,
  )
  const diff = await session.diff()
  expect(summary(diff)).toEqual(['added forced.log', 'modified tracked.log'])
  expect(diff.leftOut.toSorted((a, b) => (a.path < b.path ? -1 : 1))).toEqual([
    { path: '.GIT/config', reason: 'its path touches .git' },
    { path: 'bad\ufffd', reason: 'its name is not valid UTF-8' },
    { path: 'huge', reason: 'it is over 100 MiB' },
  ])
  await session.apply()
  expect(existsSync(join(dir, '.git/hooks/pre-commit'))).toBe(false)
})

test('a worktree with a submodule goes in, and an edit in each comes back', async () => {
  const main = repositoryWith({ top: '1\n' })
  git(main, 'submodule', 'add', repositoryWith({ inner: '1\n' }), 'lib')
  git(main, 'commit', '-m', 'Add a submodule')
  const dir = join(folderWith(), 'tree')
  git(main, 'worktree', 'add', dir)
  git(dir, 'submodule', 'update', '--init')
  await using session = await home.open({ dir })
  await sh(session, 'test ! -e lib/.git && echo 2 | tee -a top lib/inner')
  await session.apply()
  expect([git(dir, 'status', '--short'), git(join(dir, 'lib'), 'status', '--short')]).toEqual([
    ' m lib\n M top\n',
    ' M inner\n',
  ])
})

test('ignore rules from above the folder apply, as do those added after a diff, unless the owner has the file', async () => {
  const dir = join(repositoryWith({ '.gitignore': 'dist/\n', 'part/a': '' }), 'part')
  await using session = await home.open({ dir })
  await sh(session, 'echo 1 > applied.tmp')
  await session.apply()
  expect(await sh(session, 'mkdir dist; touch dist/out junk.tmp; git status --short')).toBe(
    '?? applied.tmp\n?? junk.tmp',
  )
  expect(summary(await session.diff())).toEqual(['added junk.tmp'])
  await sh(session, `echo '*.tmp' > .gitignore; echo 2 > applied.tmp`)
  expect(summary(await session.diff())).toEqual(['added .gitignore', 'modified applied.tmp'])
})

test('a file that cannot come back is named, and neither blocks the rest nor arrives stale', async () => {
  const dir = folderWith({ '.env': 'REAL=1', big: 'old' })
  await using session = await home.open({ dir })
  await sh(session, 'echo FAKE=1 > .env; echo new > big; touch fine')
  expect(summary(await session.diff())).toEqual(['modified big', 'added fine'])
  await sh(session, 'truncate -s 101M big')
  expect((await session.diff()).leftOut.map(({ path }) => path).sort()).toEqual(['.env', 'big'])
  await session.apply()
  expect(contentsOf(dir)).toEqual({ '.env': 'REAL=1', big: 'old', fine: '' })
})

test('the diff does not depend on git in the guest, or on times that the guest can set', async () => {
  await using session = await home.open({ dir: repositoryWith({ a: '1\n' }) })
  await sh(session, 'rm -rf .git; touch -r a /tmp/time; echo 2 > a; touch -r /tmp/time a; sleep 0.1')
  expect((await session.diff()).patch).toContain('-1\n+2\n')
  await sh(session, 'echo 3 > a; touch -r /tmp/time a')
  expect((await session.diff()).patch).toContain('-1\n+3\n')
})

test('apply merges with what changed meanwhile, and a second apply brings only what is new', async () => {
  const dir = folderWith({ 'list.txt': numberedLines(20) })
  await using session = await home.open({ dir })
  await sh(session, `sed -i 's/^line 2$/agent/' list.txt; touch once`)
  put(dir, { 'list.txt': numberedLines(20).replace('line 19\n', 'owner\n') })
  expect(await session.apply()).toEqual({ files: ['list.txt', 'once'], merged: ['list.txt'] })

  rmSync(join(dir, 'once'))
  expect(await session.apply()).toEqual({ files: [], merged: [] })
  await sh(session, `sed -i 's/^line 10$/again/' list.txt`)
  expect((await session.diff()).files).toMatchObject([{ path: 'list.txt', linesAdded: 1, linesRemoved: 1 }])
  await session.apply()
  const all = numberedLines(20)
    .replace('line 2\n', 'agent\n')
    .replace('line 10\n', 'again\n')
    .replace('line 19\n', 'owner\n')
  expect(contentsOf(dir)).toEqual({ 'list.txt': all })
})

test('a conflict changes nothing, names the files, and keeps the changes for later', async () => {
  const dir = folderWith({ a: '1\n', b: '1\n' })
  await using session = await home.open({ dir })
  await sh(session, 'echo agent > a; echo agent > b')
  put(dir, { b: 'owner\n' })
  await expect(session.apply()).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('b: changed on both sides'),
  })
  expect(contentsOf(dir)).toEqual({ a: '1\n', b: 'owner\n' })

  put(dir, { b: '1\n' })
  await session.apply()
  expect(contentsOf(dir)).toEqual({ a: 'agent\n', b: 'agent\n' })
})

test('apply refuses to write through a symlink', async () => {
  const [dir, outside] = [folderWith(), folderWith()]
  await using session = await home.open({ dir })
  await sh(session, 'mkdir out; touch out/file fine')
  symlinkSync(outside, join(dir, 'out'))
  await expect(session.apply()).rejects.toMatchObject({ code: 'unsafe_path' })
  expect([readdirSync(outside), readdirSync(dir)]).toEqual([[], ['out']])
})

test('apply brings exactly what was reviewed, though the guest has changed it since', async () => {
  const dir = folderWith()
  await using session = await home.open({ dir })
  await using other = await home.resume(session.id)
  await sh(session, 'echo reviewed > a')
  const reviewed = await session.diff()
  await sh(other, 'echo swapped > a; touch b')

  await session.apply()
  expect(contentsOf(dir)).toEqual({ a: 'reviewed\n' })
  await expect(session.apply(reviewed)).rejects.toMatchObject({ code: 'stale_diff' })
  expect(summary(await session.diff())).toEqual(['modified a', 'added b'])
})
