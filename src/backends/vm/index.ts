import { existsSync } from 'node:fs'
import { rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Check } from '../../protocol/api.js'
import { HutchError } from '../../protocol/errors.js'
import type { Config } from '../../store/config.js'
import { TEMPLATE_DISK, TEMPLATE_DISK_MIB } from '../../templates/base.js'
import { QEMU_IMG } from '../../templates/disks.js'
import type { ImageCache, Job, Recipe } from '../../templates/image-cache.js'
import type { Image } from '../../templates/manifest.js'
import { type Requirement, requireProgram, runProgram } from '../../templates/programs.js'
import type { Backend, Machine, MachineSpec, Resources } from '../backend.js'
import { ACCELERATOR_NAMES, AcceleratorProbe, type Choice, TRIAL_MS } from './accelerator.js'
import { BOOT_MS, SNAPSHOT_FILES, snapshotRecipe } from './boot-snapshot.js'
import type { Accelerator, Hardware } from './command-line.js'
import { BUBBLEWRAP, requireNamespaces } from './confinement.js'
import { findQemu, qemuRequirement } from './installation.js'
import { Qemu, type QemuOptions } from './qemu.js'

const RESTORE_MS = 30_000

/** QEMU, with KVM, HVF or emulation. */
export class VmBackend implements Backend {
  constructor(
    private readonly cache: ImageCache,
    private readonly runtime: Recipe,
    private readonly settings: () => Config['vm'],
  ) {}

  requirements(): Requirement[] {
    return [qemuRequirement(), QEMU_IMG, ...(this.#confine ? [BUBBLEWRAP] : [])]
  }

  async check(): Promise<Check[]> {
    const qemu = await findQemu()
    const choice = this.#configuredChoice() ?? (await new AcceleratorProbe(this.cache.folder, qemu).known())
    const confinement = await (this.#confine ? requireNamespaces(qemu) : Promise.resolve()).then(
      () => ({ state: 'ok', detail: this.#confine ? 'seccomp, and namespaces with no network' : UNCONFINED }) as const,
      ({ message, hint }: HutchError) => ({ state: 'failed', detail: message, hint }) as const,
    )
    return [
      { name: 'QEMU', state: 'ok', detail: qemu.version },
      { name: 'Confinement', ...confinement },
      choice
        ? { name: 'Accelerator', state: 'ok', detail: `${ACCELERATOR_NAMES[choice.accelerator]}: ${choice.reason}` }
        : { name: 'Accelerator', state: 'pending', detail: 'chosen by a trial boot on first use' },
    ]
  }

  async prepare(resources: Resources, job: Job, { probeAgain }: { probeAgain: boolean }): Promise<void> {
    await this.cache.obtain(snapshotRecipe(await this.hardware(resources, job, probeAgain), this.#confine), job)
  }

  async start(spec: MachineSpec, job: Job): Promise<Machine> {
    const [hardware, overlay] = await Promise.all([this.hardware(spec, job), ensureOverlay(spec.folder)])
    const notify = (text: string): void => job.onProgress({ level: 'notice', text })
    if (hardware.accelerator === 'emulation') notify(EMULATED)
    if (process.platform === 'linux' && !this.#confine) notify(`${UNCONFINED}.`)

    const disk = { overlay, source: spec.source, template: join(spec.template.folder, TEMPLATE_DISK) }
    const options = { hardware, disk, confine: this.#confine }
    let qemu: Qemu
    try {
      const snapshot = await this.cache.obtain(snapshotRecipe(hardware, this.#confine), job)
      qemu = await restore(options, snapshot, spec.folder, job)
    } catch (thrown) {
      const error = HutchError.from(thrown)
      if (error.code !== 'boot_failed') throw error
      notify(`The memory snapshot cannot be used, so this start is a cold boot. ${error.message}`)
      qemu = await Qemu.start({ ...options, memory: { kind: 'fresh' } }, BOOT_MS, job.signal)
    }
    qemu.monitor.close()
    return qemu
  }

  get #confine(): boolean {
    return process.platform === 'linux' && this.settings().confine
  }

  #configuredChoice(): Choice | undefined {
    const { accelerator } = this.settings()
    return accelerator === 'auto' ? undefined : { accelerator, reason: 'vm.accelerator in config.yaml says so' }
  }

  /** The machine that this host can give for these resources. */
  async hardware({ cpus, memoryMiB }: Resources, job: Job, probeAgain = false): Promise<Hardware> {
    const qemu = await findQemu()
    // First, or a host without namespaces would be remembered as one without KVM.
    if (this.#confine) await requireNamespaces(qemu)
    const machine = { qemu, cpus, memoryMiB, runtime: await this.cache.obtain(this.runtime, job) }
    const boot = async (accelerator: Accelerator): Promise<void> => {
      const options = { hardware: { ...machine, accelerator }, confine: this.#confine }
      await (await Qemu.start({ ...options, memory: { kind: 'fresh' } }, TRIAL_MS, job.signal)).stop()
    }
    const probe = new AcceleratorProbe(this.cache.folder, qemu)
    const { accelerator } = this.#configuredChoice() ?? (await probe.choose(boot, job, probeAgain))
    // With two emulated processors, the kernel's patching of its own code can race with QEMU and crash the guest.
    return { ...machine, accelerator, cpus: accelerator === 'emulation' ? 1 : cpus }
  }
}

const EMULATED = 'The VM is emulated: slower, and a weaker boundary than hardware. "hutch doctor" says why.'
const UNCONFINED = 'QEMU runs without namespaces around it'

async function restore(options: Omit<QemuOptions, 'memory'>, snapshot: Image, folder: string, job: Job): Promise<Qemu> {
  const shared = join(snapshot.folder, SNAPSHOT_FILES.memory)
  const state = join(snapshot.folder, SNAPSHOT_FILES.state)
  const from = (path: string): Promise<Qemu> =>
    Qemu.start({ ...options, memory: { kind: 'restored', path, state } }, RESTORE_MS, job.signal)
  if (options.hardware.qemu.mapsReadOnly) return from(shared)

  // An older QEMU opens the file for writing, and could alter what every other sandbox starts from. It gets a copy.
  const copy = join(folder, 'memory')
  try {
    await runProgram('cp', process.platform === 'linux' ? ['--reflink=auto', shared, copy] : [shared, copy], job)
    return await from(copy)
  } finally {
    await rm(copy, { force: true })
  }
}

/** The sandbox's copy-on-write disk. */
async function ensureOverlay(folder: string): Promise<string> {
  const overlay = join(folder, 'disk.qcow2')
  if (existsSync(overlay)) return overlay
  await runProgram(requireProgram(QEMU_IMG), ['create', '-q', '-f', 'qcow2', `${overlay}.new`, `${TEMPLATE_DISK_MIB}M`])
  await rename(`${overlay}.new`, overlay)
  return overlay
}
