// Runs in the node's namespaces: starts it, installs Hutch, and uses that as a client of the cluster would.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, statSync } from 'node:fs'
import { get } from 'node:http'
import { release } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { Sandbox as E2bSandbox } from 'e2b'
import { Ghost, Sandbox } from 'hutch'
import { ROOT } from '../../scripts/image/places.js'
import { metricsOf, report, reportLatency, reportMemory } from './figures.js'
import { loadHutchImage } from './images.js'
import { describeCluster, field, GATEWAY, install, provideVolumes, rolledOut, WORKERS, worker } from './install.js'
import { NODE, startNode } from './node.js'
import { eventually, kubectl, run } from './programs.js'

const HOUR_MS = 3_600_000
const QUIET = { onProgress() {} }

const secondsSince = (start: number): number => (performance.now() - start) / 1000
const ordinalOf = (id: string): number => Number.parseInt(id.slice(0, 3), 16)
const create = (): Promise<Sandbox> => Sandbox.create({ timeoutMs: HOUR_MS, ...QUIET })
const hutch = (...args: string[]): Promise<string> => kubectl('exec', GATEWAY, '--', 'hutch', ...args)

async function step<T>(title: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now()
  console.log(`▸ ${title}`)
  try {
    const result = await work()
    console.log(`  ✓ ${secondsSince(start).toFixed(0)} s`)
    return result
  } catch (error) {
    console.error(`${await describeCluster()}\n\n✗ ${title}\n`, error)
    process.exit(1)
  }
}

async function sh(sandbox: Sandbox, command: string): Promise<string> {
  const { exitCode, stdout, stderr } = await sandbox.commands.run(command)
  assert.equal(exitCode, 0, stderr)
  return stdout.trim()
}

/** As the pod's own process table has it. */
async function machinesIn(pod: string): Promise<number> {
  const names = await kubectl('exec', pod, '-c', 'worker', '--', 'sh', '-c', 'cat /proc/[0-9]*/comm || true')
  return names.split('\n').filter((name) => name.startsWith('qemu-system')).length
}

const gatewayPod = (): Promise<string> => kubectl('get', 'pods', '-l', 'app.kubernetes.io/component=gateway', '-oname')

const gatewaySees = (count: number): Promise<void> =>
  eventually(async () =>
    assert.match(await metricsOf(await gatewayPod()), new RegExp(`^hutch_workers{state="up"} ${count}$`, 'm')),
  )

/** Leaves a file and a process in a sandbox, and returns the check that both are still there. */
async function mark(sandbox: Sandbox): Promise<() => Promise<void>> {
  const content = randomUUID()
  await sandbox.files.write('/home/user/kept', content)
  const pid = await sh(sandbox, 'setsid sleep 86400 </dev/null >/dev/null 2>&1 & echo $!')
  const identify = `cat /proc/sys/kernel/random/boot_id /proc/${pid}/comm`
  const identity = await sh(sandbox, identify)
  return async () => {
    const again = await Sandbox.connect(sandbox.id, QUIET)
    assert.equal(await again.files.read('/home/user/kept'), content)
    assert.equal(await sh(again, identify), identity)
  }
}

await step('A Kubernetes node starts', startNode)

await step('It takes the image', async () => {
  await loadHutchImage(process.argv[2])
  report('the image, as an archive', statSync(process.argv[2]).size / 2 ** 20, 'MiB')
})

const url = await step('Two workers and a gateway come up under the restricted profile', async () => {
  await provideVolumes(3)
  const url = await install()
  await gatewaySees(2)
  assert.equal(await field('namespace/hutch', '.metadata.labels.pod-security\\.kubernetes\\.io/enforce'), 'restricted')
  await reportMemory('an idle worker', worker(0))
  await reportMemory('an idle gateway', await gatewayPod())
  return url
})

await step('The base, which asks for KVM, is accepted too, and gives no more rights than are needed', async () => {
  await kubectl('apply', '--dry-run=server', '--warnings-as-errors', '-k', join(ROOT, 'deploy/base'))
  const read =
    'export HUTCH_HOME=$(mktemp -d); cat > $HUTCH_HOME/config.yaml; hutch config get vm.confine; hutch stop >&2'
  const config = readFileSync(join(ROOT, 'deploy/base/config.yaml'), 'utf8')
  assert.equal(
    await run('kubectl', ['exec', '-i', worker(0), '-c', 'worker', '--', 'sh', '-ec', read], config),
    'false',
  )
  const asGateway = '--as=system:serviceaccount:hutch:hutch-gateway'
  await kubectl('get', 'pods', asGateway)
  await assert.rejects(kubectl('get', 'secrets', asGateway), /Forbidden/)
  await kubectl('exec', worker(0), '-c', 'worker', '--', 'test', '!', '-e', '/var/run/secrets/kubernetes.io')
})

const sandboxes = await step("The SDK's sandboxes spread over both workers", async () => {
  process.env.HUTCH_URL = url
  await assert.rejects(Sandbox.list({ apiKey: `hutch_${'0'.repeat(48)}` }), { code: 'unauthorized' })
  process.env.HUTCH_API_KEY = await hutch('keys', 'create')
  const made: Sandbox[] = []
  while (made.length < 6) made.push(await create())
  const ids = made.map(({ id }) => id).sort()
  assert.deepEqual([...new Set(ids.map(ordinalOf))], [0, 1])
  assert.deepEqual((await Sandbox.list()).map(({ id }) => id).sort(), ids)
  return made
})
const sandboxesOn = (ordinal: number): Sandbox[] => sandboxes.filter(({ id }) => ordinalOf(id) === ordinal)

await step("Each is a VM in its worker's pod, with its own kernel and no network card", async () => {
  for (const ordinal of [0, 1]) assert.equal(await machinesIn(worker(ordinal)), sandboxesOn(ordinal).length)
  for (const sandbox of sandboxes) {
    assert.equal((await sandbox.info()).backend, 'vm')
    assert.notEqual(await sh(sandbox, 'uname -r'), release())
    assert.equal(await sh(sandbox, 'ls /sys/class/net'), 'lo')
  }
  const [sandbox] = sandboxesOn(0)
  const direct = await Sandbox.connect(sandbox.id, { url: `http://${await field(worker(0), '.status.podIP')}:4882` })
  await reportLatency({ 'direct to its worker': direct, 'through the gateway': sandbox })
})

await step("A sandbox's server is reached through the gateway", async () => {
  const [sandbox] = sandboxesOn(1)
  await sh(sandbox, 'cd /tmp; echo served > page; setsid python3 -m http.server 8000 </dev/null >/dev/null 2>&1 &')
  await eventually(() => sh(sandbox, 'curl -sf localhost:8000/page'))
  const link = new URL(await sandbox.getUrl(8000, { path: '/page' }))
  // As a resolver that knows its name would bring it to the gateway.
  const [response] = await once(
    get(new URL(link.pathname + link.search, url), { headers: { host: link.host } }),
    'response',
  )
  assert.equal(await text(response), 'served\n')
  using forwarding = await sandbox.forward(8000)
  assert.equal(await (await fetch(`http://127.0.0.1:${forwarding.port}/page`)).text(), 'served\n')
})

await step("E2B's own client works through the gateway", async () => {
  for (const [, name, value] of (await hutch('e2b', 'env', '--url', url)).matchAll(/^export (\w+)=(.*)$/gm))
    process.env[name] = value
  assert.equal(process.env.E2B_API_URL, url)
  const sandbox = await E2bSandbox.create({ timeoutMs: HOUR_MS, requestTimeoutMs: 200_000 })
  await sandbox.files.write('note', 'from E2B')
  const streamed: string[] = []
  await sandbox.commands.run('cat note', { onStdout: (piece) => void streamed.push(piece) })
  assert.equal(streamed.join(''), 'from E2B')
  assert.ok((await E2bSandbox.list().nextItems()).some(({ sandboxId }) => sandboxId === sandbox.sandboxId))
  await sandbox.pause()
  assert.equal(await (await E2bSandbox.connect(sandbox.sandboxId)).files.read('note'), 'from E2B')
  assert.equal(await E2bSandbox.kill(sandbox.sandboxId), true)
})

const checks = await Promise.all(sandboxes.map(mark))

await step("A deleted worker comes back with its sandboxes' files and processes, and its ghost's vault", async () => {
  const ghost = await Ghost.spawn('keeper', QUIET)
  await ghost.wake()
  await ghost.vault.write('notes/kept.md', 'Remember this.\n')
  const history = await ghost.vault.history()
  const ordinal = ordinalOf((await ghost.info()).sandboxId ?? assert.fail('The ghost has no sandbox.'))
  const [pod, [lost], [spared]] = [worker(ordinal), sandboxesOn(ordinal), sandboxesOn(1 - ordinal)]
  const [uid, machines] = [await field(pod, '.metadata.uid'), await machinesIn(pod)]

  // Its successor has to wait, so that the time without it is no race.
  await kubectl('cordon', NODE)
  let start = performance.now()
  await kubectl('delete', pod)
  report(`deleting a worker with ${machines} running VMs`, secondsSince(start), 's')
  await assert.rejects(lost.commands.run('true'), { code: 'daemon_unavailable' })
  await assert.rejects(ghost.vault.read('notes/kept.md'), { code: 'daemon_unavailable' })
  assert.equal(await sh(spared, 'echo still here'), 'still here')

  start = performance.now()
  await kubectl('uncordon', NODE)
  await gatewaySees(2)
  report('until its successor takes requests', secondsSince(start), 's')
  assert.notEqual(await field(pod, '.metadata.uid'), uid)
  for (const check of checks) await check()
  const { vault } = await Ghost.get('keeper')
  assert.equal(await vault.read('notes/kept.md'), 'Remember this.\n')
  assert.deepEqual(await vault.history(), history)
})

await step('A third worker takes work after a scale-up', async () => {
  await kubectl('scale', WORKERS, '--replicas=3')
  await rolledOut(WORKERS)
  await gatewaySees(3)
  const sandbox = await create()
  assert.equal(ordinalOf(sandbox.id), 2)
  assert.equal(await machinesIn(worker(2)), 1)
  checks.push(await mark(sandbox))
})

await step('A rolling update of the workers and the gateway loses no file, process or key', async () => {
  await reportMemory('the gateway by now', await gatewayPod())
  const pods = async (): Promise<string[]> => (await field('pods', '.items[*].metadata.uid')).split(' ')
  const before = await pods()
  await kubectl('rollout', 'restart', WORKERS, GATEWAY)
  for (const object of [GATEWAY, WORKERS]) await rolledOut(object)
  await eventually(async () => assert.ok((await pods()).every((uid) => !before.includes(uid))))
  await gatewaySees(3)
  for (const check of checks) await check()
  assert.match(await field('pods', '.items[*].status.containerStatuses[*].restartCount'), /^0 0 0 0$/)
})

console.log('All steps passed.')
process.exit(0)
