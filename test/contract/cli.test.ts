import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { contentsOf, folderWith } from '../support/folders.js'
import { CLI, countOf } from '../support/hutch.js'
import { backend, client, connection } from '../support/target.js'

const hutch = (...args: string[]) => client.cli(['sandbox', ...args])

/** A shell line in which `hutch` is the CLI. */
const pipeline = (line: string, cwd?: string) =>
  client.spawn('bash', ['-c', `set -o pipefail; hutch() { "$0" '${CLI}' "$@"; }; ${line}`, process.execPath], { cwd })
    .done

const created = await hutch('create', '--backend', backend, '--timeout', '30m', '-e', 'A=1=2', '--metadata', 'job=cli')
const id = created.stdout.trim()
const sandbox = await Sandbox.connect(id, connection)

test('create prints the id alone, and list and info show it', async () => {
  expect(created).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\w{12}\n$/) })
  expect((await hutch('list')).stdout).toMatch(new RegExp(`^ID .*\n${id} +running +base +${backend} .* job=cli\n$`))
  expect((await hutch('ls', '-q', '--metadata', 'job=other')).stdout).toBe('')
  expect(JSON.parse((await hutch('list', '--json', '--state', 'running')).stdout)).toMatchObject([{ id }])
  expect((await hutch('info', id.slice(0, 3))).stdout).toMatch(/^Memory +\d+ MiB/m)
  expect(JSON.parse((await hutch('info', id, '--json')).stdout)).toMatchObject({
    id,
    metrics: { cpuPercent: expect.any(Number) },
  })
})

test('exec passes its arguments as they are, keeps the outputs apart, and exits with the code', async () => {
  const script = 'printf "[%s]" "$A" "$B" "$PWD" "$@"; echo oops >&2; exit 42'
  const argv = ['sh', '-c', script, 'sh', "it's", '$HOME; x', '--', '-u', '']
  const expected = { code: 42, stdout: "[1=2][b][/tmp][it's][$HOME; x][--][-u][]", stderr: 'oops\n' }
  expect(await hutch('exec', '-e', 'B=b', '-w', '/tmp', id.slice(0, 4), '--', ...argv)).toEqual(expected)
  expect(await hutch('exec', '-e', 'B=b', id, '-w', '/tmp', ...argv)).toEqual(expected)
})

test.each([
  [127, [id, 'no-such-program']],
  [127, ['-d', id, 'no-such-program']],
  [126, [id, '/etc/passwd']],
  [143, [id, 'sh', '-c', 'kill $$']],
  [5, ['--timeout', '1', id, 'sleep', '100']],
  [4, ['zzz', 'true']],
  [2, [id]],
  [2, [id, '--']],
  [2, [id, '--nope', 'true']],
])('exec exits with %d', async (code, args) => {
  expect((await hutch('exec', ...args)).code).toBe(code)
})

test('exec works in a pipeline, with binary data, and ends when its reader does', async () => {
  const bytes = randomBytes(2_000_000)
  const folder = folderWith({ in: bytes })
  const line = `hutch sandbox exec ${id} -- cat < in | hutch sandbox exec -i ${id} cat | cmp - in &&
    echo unread | hutch sandbox exec -n ${id} cat; hutch sandbox exec ${id} yes | head -n 1`
  expect(await pipeline(line, folder)).toEqual({ code: 141, stdout: 'y\n', stderr: '' })
  await expect.poll(() => countOf(sandbox, 'yes')).toBe(0)
})

test('exec on a terminal strips control sequences, unless it has a terminal of its own', async () => {
  const red = ['printf', String.raw`\033[31mred\033]0;title\007`]
  expect((await client.terminal(['sandbox', 'exec', id, ...red]).done).stdout).toBe('red')
  expect((await client.terminal(['sandbox', 'exec', '-it', id, ...red]).done).stdout).toContain('\x1b[31mred')
})

test('shell runs vim and top, and Ctrl-C goes to the guest', async () => {
  const shell = client.terminal(['sandbox', 'shell', id])
  const type = async (keys: string, shown: string) => {
    shell.stdout = ''
    shell.child.stdin.write(keys)
    await expect.poll(() => shell.stdout).toContain(shown)
  }
  await type('', `user@${id}`)
  await type('vim typed.txt\r', '[New]')
  await type('iby hand', 'INSERT')
  await type('\x1b:wq\r', `user@${id}`)
  await type('top\r', 'COMMAND')
  await type('\x03', `user@${id}`)
  shell.child.stdin.write('exit 9\r')
  expect([(await shell.done).code, await sandbox.files.read('typed.txt')]).toEqual([9, 'by hand\n'])
})

test('upload and download copy as docker cp does', async () => {
  const folder = folderWith({ 'project/a.txt': 'a', 'project/sub/b.txt': 'b', 'out/old': '' })
  const line = `hutch sandbox upload ${id} project && hutch sandbox upload ${id} project/. /tmp &&
    echo piped | hutch sandbox upload ${id} - project/c.txt &&
    hutch sandbox download ${id} project out && hutch sandbox download ${id} /tmp/sub renamed &&
    hutch sandbox download ${id} /tmp/a.txt -`
  expect(await pipeline(line, folder)).toMatchObject({ code: 0, stdout: 'a' })
  expect(contentsOf(join(folder, 'out/project'))).toEqual({ 'a.txt': 'a', 'sub/b.txt': 'b', 'c.txt': 'piped\n' })
  expect(contentsOf(join(folder, 'renamed'))).toEqual({ 'b.txt': 'b' })
  expect((await hutch('download', id, 'nothing', folder)).code).toBe(4)
})

test("a download follows no link that an earlier one planted, and an upload follows the guest's own", async () => {
  const [folder, victim] = [folderWith({ file: 'f' }), folderWith({ keep: 'safe' })]
  await sandbox.commands.run(`mkdir out logs; ln -s ${victim} out/logs; echo hit > logs/keep; ln -s logs link`)
  const line = `hutch sandbox upload ${id} file link && hutch sandbox download ${id} out/. . && hutch sandbox download ${id} logs .`
  expect(await pipeline(line, folder)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('a symlink is in its place'),
  })
  expect([contentsOf(victim), await sandbox.files.read('logs/file')]).toEqual([{ keep: 'safe' }, 'f'])
})

test('forward and url reach a server that exec left running', async () => {
  expect((await hutch('exec', '-d', id, 'python', '-m', 'http.server', '8000')).stdout).toMatch(/^\d+\n$/)
  const url = (await hutch('url', id, '8000')).stdout.trim()
  await expect.poll(async () => (await fetch(url)).status).toBe(200)

  const forward = client.spawn(process.execPath, [CLI, 'sandbox', 'forward', id, '0:8000'])
  await expect.poll(() => forward.stdout).toMatch(/^127\.0\.0\.1:\d+ -> /)
  const socket = connect(Number(/:(\d+)/.exec(forward.stdout)[1]), '127.0.0.1').end('HEAD / HTTP/1.0\r\n\r\n')
  expect(`${await once(socket, 'data')}`).toContain('200 OK')
  forward.child.kill('SIGINT')
  expect((await forward.done).code).toBe(0)
})

test('completion offers commands, flags, choices and ids', async () => {
  const offers = async (words: string) =>
    (
      await pipeline(
        `eval "$(hutch completion bash)"; COMP_WORDS=(hutch ${words}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _hutch; echo "\${COMPREPLY[@]}"`,
      )
    ).stdout.trim()
  expect(
    await Promise.all(
      ['san', 'sandbox e', 'sandbox create --me', 'run --backend n', 'sandbox exec -u root ""'].map(offers),
    ),
  ).toEqual(['sandbox', 'exec', '--memory --metadata', 'namespace', id])
})

test('kill goes on after an unknown id, and can be repeated', async () => {
  expect(await hutch('kill', 'zzz', id.slice(0, 4))).toMatchObject({ code: 4, stdout: `${id.slice(0, 4)}\n` })
  expect([(await hutch('kill', id)).code, (await hutch('list', '-q')).stdout]).toEqual([0, ''])
})
