// Files, through E2B's own client.
import { randomBytes } from 'node:crypto'
import { buffer } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { e2b, failure, PATIENT, serve, sh } from '../support/e2b.js'

await serve()
const sandbox = await e2b.Sandbox.create(PATIENT)
const { files } = sandbox

test('bytes come back whole, however they are sent and read', async () => {
  const bytes = randomBytes(300_000)
  for (const [data, options] of [
    [new Blob([bytes]), {}],
    [new Uint8Array(bytes).buffer, { useOctetStream: true }],
    [new Blob([bytes]).stream(), { gzip: true }],
  ]) {
    const info = await files.write('deep/er/ö "x".bin', data, options)
    expect(info).toMatchObject({ name: 'ö "x".bin', path: '/home/user/deep/er/ö "x".bin', type: 'file' })
    expect(bytes.equals(await files.read(info.path, { format: 'bytes' }))).toBe(true)
    await files.remove('deep')
  }
  await files.writeFiles([
    { path: 'two/a', data: 'A\r\n' },
    { path: '/tmp/b', data: '' },
  ])
  expect([await files.read('~/two/a', { gzip: true }), await files.read('/tmp/b')]).toEqual(['A\r\n', ''])
  expect(await (await files.read('two/a', { format: 'blob' })).text()).toBe('A\r\n')
  expect(`${await buffer(await files.read('two/a', { format: 'stream' }))}`).toBe('A\r\n')
})

test('an entry has its owner, mode, time, link and metadata', async () => {
  await files.write('/opt/made/note', 'four', { metadata: { author: 'ada' } })
  await files.write('mine', '', { user: 'root' })
  await sh(sandbox, 'ln -s note /opt/made/link')
  const note = await files.getInfo('/opt/made/note')
  expect(note).toMatchObject({ type: 'file', size: 4, mode: 0o644, permissions: '-rw-r--r--', owner: 'user' })
  expect([note.metadata, Math.abs(note.modifiedTime - Date.now()) < 600_000]).toEqual([{ author: 'ada' }, true])
  expect(await files.getInfo('/root/mine')).toMatchObject({ owner: 'root', group: 'root' })
  expect(await files.list('/opt/made')).toMatchObject([
    { name: 'link', symlinkTarget: '/opt/made/note' },
    { name: 'note', metadata: { author: 'ada' } },
  ])
})

test('folders are made, listed to a depth, moved and removed', async () => {
  expect([await files.makeDir('a/b/c'), await files.makeDir('a/b/c')]).toEqual([true, false])
  const pathsTo = async (depth: number) => (await files.list('a', { depth })).map(({ path }) => path)
  expect([await pathsTo(1), await pathsTo(2)]).toEqual([['/home/user/a/b'], ['/home/user/a/b', '/home/user/a/b/c']])
  expect(await files.rename('a/b', 'new/b')).toMatchObject({ path: '/home/user/new/b', type: 'dir', owner: 'user' })
  await files.remove('new')
  await files.remove('new')
  expect([await files.exists('a'), await files.exists('new')]).toEqual([true, false])
})

test('failures are the classes of the client', async () => {
  for (const call of ['read', 'getInfo', 'list']) await failure(files[call]('missing'), 'FileNotFoundError')
  await failure(files.rename('missing', 'other'), 'FileNotFoundError')
  await failure(
    files.watchDir('missing', () => {}),
    'FileNotFoundError',
  )
  await failure(files.read('/tmp'), 'InvalidArgumentError')
  await failure(files.write('/tmp', 'x'), 'InvalidArgumentError')
  await failure(files.list('/etc/passwd'), 'InvalidArgumentError')
})

test('a watch tells of each change below a folder, until it is stopped', async () => {
  await files.makeDir('watched/in')
  const events = []
  const watch = await files.watchDir('watched', (event) => void events.push(event), { recursive: true, timeoutMs: 0 })
  const steps = { create: 'touch f', write: 'echo x >> f', chmod: 'chmod 600 f', rename: 'mv f g', remove: 'rm g' }
  for (const [type, command] of Object.entries(steps)) {
    await sh(sandbox, command, { cwd: 'watched/in' })
    await expect.poll(() => events).toContainEqual({ type, name: type === 'remove' ? 'in/g' : 'in/f' })
  }
  await watch.stop()
})

test('a signed URL is good for one path and method, until it expires', async () => {
  const body = new FormData()
  body.set('file', new Blob(['<script>1</script>']), 'ignored')
  const upload = await sandbox.uploadUrl('page.html')
  expect((await fetch(upload, { method: 'POST', body })).status).toBe(200)
  const download = await sandbox.downloadUrl('page.html', { useSignatureExpiration: 600 })
  const response = await fetch(download)
  expect(await response.text()).toBe('<script>1</script>')
  expect(response.headers.get('content-security-policy')).toMatch('sandbox')
  const expired = await sandbox.downloadUrl('page.html', { useSignatureExpiration: -5 })
  for (const url of [upload, download.replace('page.html', 'other'), expired, download.replace(/&sig.*/, '')])
    expect((await fetch(url)).status).toBe(401)
})

test('a folder is watched by polling, as the synchronous Python client does', async () => {
  const headers = { 'e2b-sandbox-id': sandbox.sandboxId, 'x-access-token': sandbox.envdAccessToken }
  const call = (name: string, message: object) =>
    fetch(`${process.env.E2B_SANDBOX_URL}/filesystem.Filesystem/${name}`, {
      ...{ method: 'POST', body: JSON.stringify(message), headers: { ...headers, 'content-type': 'application/json' } },
    }).then((response) => response.json())
  await files.makeDir('polled')
  const watcher = await call('CreateWatcher', { path: 'polled' })
  await files.makeDir('polled/new')
  await expect
    .poll(async () => (await call('GetWatcherEvents', watcher)).events)
    .toContainEqual({ name: 'new', type: 'EVENT_TYPE_CREATE' })
  expect(await call('RemoveWatcher', watcher)).toEqual({})
  expect(await call('GetWatcherEvents', watcher)).toMatchObject({ code: 'not_found' })
})
