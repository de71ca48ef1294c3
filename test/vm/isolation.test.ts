import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { CLI, Home, sh, succeeds, turn } from '../support/hutch.js'
import { McpMock, STDIO_SERVER, visitLoginPage } from '../support/mcp.js'
import { allPids, readProc } from '../support/processes.js'
import { FORMATS, Provider } from '../support/provider.js'
import { findInGuest, findInHome } from '../support/search.js'
import { makeAuthority, site } from '../support/web.js'

const provider = await Provider.start()
const home = new Home(provider.variables)

test('no key, secret, token or endpoint is in guest memory, a disk, argv or a log, and a control string is', async () => {
  const authority = makeAuthority()
  const web = await site({ '/': ({ headers }, response) => response.end(JSON.stringify(headers)) }, authority)
  const [fixed, signedIn] = [await McpMock.start('token'), await McpMock.start('oauth')]
  const home = new Home({ ...provider.variables, MCP_TOKEN: fixed.token, NODE_EXTRA_CA_CERTS: authority.caPath })
  const servers = {
    fixed: { url: fixed.url, token: 'env:MCP_TOKEN' },
    signed: { url: signedIn.url },
    local: { command: ['python3', '-c', STDIO_SERVER] },
  }
  home.configure(JSON.stringify({ mcp: { servers } }))
  const login = home.spawn(process.execPath, [CLI, 'mcp', 'login', 'signed'])
  await fetch(await visitLoginPage(login))
  await succeeds(login.done)
  signedIn.expire('access')

  const value = `planted-secret-${randomUUID()}`
  const control = `control-${randomUUID()}`
  await using session = await home.open({
    dir: folderWith({ '.env': `KEY=${provider.key}` }),
    network: { allow: [web.host] },
    secrets: { TOKEN: { value, hosts: [web.host] } },
  })
  for (const { model } of FORMATS) {
    await using same = await home.resume(session.id, { model, approve: () => true })
    const command = `env; cat .env; curl -sS -u "me:$TOKEN" -H "X-Key: $TOKEN" ${web.url} > echo; echo ${control} | tee control.txt`
    const calls = [
      ['run_command', { command }],
      ...['fixed__whoami', 'signed__whoami', 'local__where'].map((name) => [name, {}]),
    ]
    const { reason, results } = await turn(same, provider.script({ calls }, { text: 'Done.' }))
    expect([reason, results.filter(({ isError }) => isError)]).toEqual(['completed', []])
    provider.failNext(400, {}, `Bad request to ${provider.url} with ${provider.key}`)
    expect((await turn(same, provider.script({ text: 'Never said.' }))).reason).toBe('failed')
  }
  expect(JSON.stringify(provider.last.headers)).toContain(provider.key)
  expect([web.requests.at(-1).headers['x-key'], signedIn.refreshes]).toEqual([value, 1])

  const authorityKey = fs.readFileSync(join(home.folder, 'authority.pem'), 'utf8').split('\n').at(-4)
  const secrets = [
    ...[provider.key, provider.prefix, new URL(provider.url).host, value, btoa(`me:${value}`), authorityKey],
    ...[fixed, signedIn].flatMap(({ issued, path }) => [...issued, path]),
  ]
  const needles = [control, ...secrets]

  const [qemu] = home.qemus
  expect(findInGuest(qemu, needles)).toEqual([control])

  const found = findInHome(home.folder, needles)
  const layers = Object.keys(found).filter((name) => name.startsWith(`sandboxes/${session.sandbox.id}/layer-`))
  expect(layers.flatMap((name) => found[name])).toContain(control)
  expect(found).toHaveProperty(['daemon.log'])
  expect([...new Set(Object.values(found).flat())]).toEqual([control])

  const visible = [
    ...allPids().map((pid) => readProc(pid, 'cmdline')),
    ...[qemu, ...home.daemons].map((pid) => readProc(pid, 'environ')),
  ].join()
  expect(visible).toContain(home.folder)
  for (const secret of secrets) expect(visible).not.toContain(secret)
})

test('the guest has no interface but loopback, no shared folder, and one channel', async () => {
  await using session = await home.open()
  expect(await sh(session, 'ls /sys/class/net')).toBe('lo')
  // Four block devices and one console: no network, socket, 9p or virtio-fs device.
  expect(await sh(session, 'cat /sys/bus/virtio/devices/*/device | sort | xargs')).toBe(
    '0x0002 0x0002 0x0002 0x0002 0x0003',
  )
  expect(await sh(session, 'cat /sys/bus/pci/devices/*/class | grep -c ^0x02; ls /dev/vport* | wc -l')).toBe('0\n1')
  expect(await sh(session, 'cat /sys/class/net/lo/flags')).toBe('0x9')
})

test('QEMU has a seccomp filter, no capability, no network, and only its own files', async () => {
  await using session = await home.open()
  const [qemu] = home.qemus
  expect(readProc(qemu, 'status')).toMatch(/CapEff:\s0+\n.*NoNewPrivs:\s1\nSeccomp:\s2\n/s)
  for (const kind of ['net', 'pid', 'mnt', 'ipc', 'user']) {
    expect(fs.readlinkSync(`/proc/${qemu}/ns/${kind}`)).not.toBe(fs.readlinkSync(`/proc/self/ns/${kind}`))
  }
  expect(readProc(qemu, 'net/dev').match(/\w+(?=:)/g)).toEqual(['lo'])

  const seen = (path: string) => fs.readdirSync(`/proc/${qemu}/root${path}`)
  expect(seen(home.folder)).toEqual(['sandboxes', 'templates'])
  expect(seen(`${home.folder}/sandboxes`)).toEqual([session.sandbox.id])
  expect(seen('/etc')).toEqual(['ld.so.cache'])
  const writable = [...readProc(qemu, 'mountinfo').matchAll(/^(?:\S+ ){4}(\S+) rw/gm)].map(([, path]) => path)
  expect(writable).toContain(`${home.folder}/sandboxes/${session.sandbox.id}/layer-1.qcow2`)
  expect(writable.filter((path) => !path.startsWith('/dev/') && !path.includes(session.sandbox.id))).toEqual([])

  // The memory that other guests start from is either on a read-only mount or sealed.
  const descriptors = fs.readdirSync(`/proc/${qemu}/fd`).map((fd) => `/proc/${qemu}/fd/${fd}`)
  const image = descriptors.find((path) => /\/(memory|memfd:guest)/.test(fs.readlinkSync(path)))
  expect(() => fs.appendFileSync(image, 'x')).toThrow(/EPERM|EROFS/)
})

test('user has no sudo, and cannot alter, signal or impersonate the agent', async () => {
  await using session = await home.open()
  const agent = await sh(session, 'pgrep -f agent[.]mjs')
  expect(await sh(session, 'id -un; test -f /run/hutch/agent/agent.mjs')).toBe('user')
  for (const command of [
    'sudo -n true',
    'echo >> /run/hutch/agent/agent.mjs',
    `kill -0 ${agent}`,
    `cat /proc/${agent}/environ`,
    'test -r /dev/vport*',
    'head -c 1 /dev/vdb',
    'echo $$ > /sys/fs/cgroup/cgroup.procs',
  ]) {
    expect([command, (await session.sandbox.commands.run(command)).exitCode]).toEqual([command, 1])
  }
})

test('the owner can turn sudo on, and even root cannot write to the runtime or the source', async () => {
  await using session = await home.open({ sudo: true })
  expect(await session.sandbox.commands.run('sudo id -un')).toMatchObject({ stdout: 'root\n', stderr: '' })
  expect(await sh(session, 'cat /sys/block/vd[ac]/ro')).toBe('1\n1')
})

test.each([
  ['sends garbage', 'protocol_error', 'import os; os.write(port, os.urandom(4096).replace(b"\\2", b"\\3"))'],
  ['floods', 'protocol_error', 'while True: os.write(port, (bytes([2, 2]) + bytes(10)) * 2000)'],
  ['falls silent', 'guest_silent', 'pass'],
])('a guest that %s ends its own sandbox, and no other', async (_, code, misdeed) => {
  await using bystander = await home.open()
  await using session = await home.open()
  await sh(bystander, 'touch /dev/shm/alive')
  await sh(session, 'echo kept > work; sync')
  const [daemon] = home.daemons
  // Root in the guest stops the agent and takes over its end of the channel, with pidfd_getfd.
  const takeOver = `import ctypes, os, signal
agent = int(os.environ["AGENT"])
fd = next(int(n) for n in os.listdir(f"/proc/{agent}/fd") if "vport" in os.readlink(f"/proc/{agent}/fd/{n}"))
port = ctypes.CDLL(None).syscall(438, os.pidfd_open(agent), fd, 0)
os.kill(agent, signal.SIGSTOP)
os.set_blocking(port, True)
${misdeed}`
  const running = session.sandbox.commands.run('AGENT=$PPID python3 -c "$CODE"', {
    user: 'root',
    envs: { CODE: takeOver },
    timeoutMs: 200_000,
  })
  await expect(running).rejects.toMatchObject({ code })

  await expect.poll(() => home.qemus.length).toBe(1)
  expect(home.daemons).toEqual([daemon])
  expect(await sh(bystander, 'ls /dev/shm')).toBe('alive')
  expect(await session.sandbox.files.read('work')).toBe('kept\n')
})
