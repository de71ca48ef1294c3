// One pass through history, sync and branch on each target. test/namespace/git.test.ts has the details.
import { Session } from 'hutch'
import { expect, test } from 'vitest'
import { commit, git, numberedLines, put, repositoryWith } from '../support/folders.js'
import { sh } from '../support/hutch.js'
import { backend, connection } from '../support/target.js'

test("the guest has the history, gets the owner's new work, and its commits come back as a branch", async () => {
  const dir = repositoryWith({ list: numberedLines(9), 'old/file': '' })
  const second = commit(dir, 'Second', { other: 'x\n' })
  await using session = await Session.open({ ...connection, dir, backend })
  const work = `git log --format=%s; git blame -ls other; sed -i 's/line 1/agent/' list; git commit -qam Mine; touch new`
  expect(await sh(session, work)).toBe(`Second\nFirst\n${second} 1) x`)

  const third = commit(dir, 'Third', { list: numberedLines(9).replace('line 9', 'owner'), 'old/file': null })
  put(dir, { draft: '' })
  expect(await session.sync()).toMatchObject({ files: { length: 3 }, merged: ['list'], commits: 1, notices: [] })
  expect(await sh(session, 'echo *; git status --short')).toBe('draft list new other\n?? new')

  expect(await session.apply({ branch: 'agent' })).toMatchObject({ base: third, files: ['list', 'new'] })
  expect(git(dir, 'log', '--format=%s', '--numstat', 'HEAD..agent')).toBe(
    'Changes that the agent left uncommitted\n\n0\t0\tnew\nMine\n\n1\t1\tlist\n',
  )
  expect(git(dir, 'status', '--short')).toBe('?? draft\n')
})
