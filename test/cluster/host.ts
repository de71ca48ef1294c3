// Builds the image, and runs inside.ts in namespaces and cgroups that last only as long as it does.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { buildArchive } from '../../scripts/image/archive.js'
import { prepareContext } from '../../scripts/image/context.js'
import { ROOT } from '../../scripts/image/places.js'
import { Cgroups } from './cgroups.js'
import { fetchTools } from './tools.js'

const NAMESPACES = ['--net', '--mount', '--pid', '--cgroup', '--uts', '--ipc', '--mount-proc', '--fork', '--kill-child']
const JOIN_CGROUPS = 'for cgroup in $CGROUPS; do echo $$ > "$cgroup/cgroup.procs"; done; exec "$@"'

/** This only ends a hang. */
const LIMIT_MS = 45 * 60_000

const tools = await fetchTools()
const work = mkdtempSync(join(tmpdir(), 'hutch-cluster-'))
// An interrupt ends the child at work, and the clean-up then runs.
const interrupted = new AbortController()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort())
try {
  // An archive from `npm run image` saves building one.
  const archive = process.argv[2] ?? join(work, 'hutch.tar')
  if (!process.argv[2]) await buildArchive(await prepareContext([]), archive)
  interrupted.signal.throwIfAborted()

  await using cgroups = new Cgroups()
  cgroups.create()
  const inside = ['node', fileURLToPath(new URL('inside.js', import.meta.url)), resolve(archive)]
  const argv = ['unshare', ...NAMESPACES, join(ROOT, 'test/cluster/isolate.sh'), ...inside]
  const node = spawn('sh', ['-ec', JOIN_CGROUPS, 'sh', ...argv], {
    cwd: work,
    // None of the caller's variables, which may name a real cluster or hold real keys.
    env: { ...tools, HOME: work, TMPDIR: work, CGROUPS: cgroups.folders.join(' ') },
    stdio: ['ignore', 'inherit', 'inherit'],
    timeout: LIMIT_MS,
    killSignal: 'SIGKILL',
  })
  interrupted.signal.addEventListener('abort', () => node.kill('SIGKILL'))
  const [code] = await once(node, 'exit')
  process.exitCode = code ?? 1
} finally {
  rmSync(work, { recursive: true })
}
