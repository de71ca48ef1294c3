// `npm run bench [-- FOLDER]`: each figure beside its baseline, from the same run.
import { rmSync } from 'node:fs'
import { cpus } from 'node:os'
import { basename, join, resolve } from 'node:path'
import { Supervisor } from '../src/backends/supervisor.js'
import { VmBackend } from '../src/backends/vm/index.js'
import { Qemu } from '../src/backends/vm/qemu.js'
import { cacheFolder } from '../src/protocol/home.js'
import { BACKEND_NAMES } from '../src/protocol/sandbox-names.js'
import { configReader } from '../src/store/config.js'
import { ImageCache } from '../src/templates/image-cache.js'
import { runtimeRecipe } from '../src/templates/runtime.js'
import { benchMainJob, sampleProject } from './main-job.js'
import { home, hutch, median, printTimes, scratch } from './measure.js'
import { benchStarts, benchTransfers } from './sandboxes.js'

const RUNS = 7

const folder = process.argv[2] ? resolve(process.env.INIT_CWD ?? '.', process.argv[2]) : sampleProject(2000)

try {
  for (const backend of BACKEND_NAMES) await hutch(['doctor', '--fix', '--backend', backend])
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, ${RUNS} runs, ${basename(folder)}\n`,
  )
  const boots: number[] = []
  for (let run = 0; run < RUNS; run++) boots.push(await coldBoot())
  printTimes('Cold boot of the guest, to its agent', boots, median(boots))
  await benchMainJob(folder, RUNS, median(boots))
  for (const backend of BACKEND_NAMES) await benchStarts(backend, RUNS, median(boots))
  for (const backend of BACKEND_NAMES) await benchTransfers(backend)
} finally {
  await hutch(['stop'])
  rmSync(scratch, { recursive: true })
}

async function coldBoot(): Promise<number> {
  const cache = new ImageCache(cacheFolder(process.env))
  const supervisor = new Supervisor('/dev/null')
  const job = { signal: new AbortController().signal, onProgress() {} }
  const vm = new VmBackend(
    cache,
    runtimeRecipe(cache, 'dist/agent'),
    supervisor,
    configReader(join(home, 'config.yaml')),
  )
  const options = { supervisor, hardware: await vm.hardware(job), confine: true, memory: { kind: 'fresh' } } as const
  const start = performance.now()
  const qemu = await Qemu.start(options, 180_000, job.signal)
  const elapsed = performance.now() - start
  await qemu.stop()
  return elapsed
}
