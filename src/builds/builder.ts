import { join } from 'node:path'
import type { Broker } from '../broker/broker.js'
import { deadline, timeoutError } from '../protocol/deadline.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import { envsSchema } from '../protocol/schemas.js'
import type { BuildResult, TemplateSpec } from '../protocol/template-api.js'
import type { Template, Tenant } from '../sandboxes/factory.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import type { Sandboxes } from '../sandboxes/sandboxes.js'
import { hasStartup } from '../sandboxes/services.js'
import { sha256 } from '../store/blobs.js'
import { type Definition, EMPTY, envsOf, mergeSpecs, userOf } from '../templates/definition.js'
import { type Removal, removeCounting } from '../templates/disk-usage.js'
import { rootRecipe } from '../templates/files/root.js'
import { Spool } from '../templates/files/spool.js'
import { readTree } from '../templates/files/tar.js'
import { Tree } from '../templates/files/tree.js'
import type { Job } from '../templates/image-cache.js'
import { archiveSource } from '../templates/oci/archive.js'
import { type BlobSource, readImage } from '../templates/oci/image.js'
import { type Catalogue, templateOf } from './catalogue.js'
import { Fetcher } from './fetcher.js'
import type { BuildLogs } from './logs.js'
import type { BuildOrder } from './order.js'
import { type Built, Stages } from './stages.js'
import { Workbench } from './workbench.js'

const SCRATCH: Built = { definition: EMPTY, root: rootRecipe('an empty image', 'scratch', async () => new Tree()) }

/** Turns a Dockerfile into a template. Nothing changes for anyone until the new version has been seen to start. */
export class Builder {
  constructor(
    private readonly home: string,
    private readonly sandboxes: Sandboxes,
    private readonly catalogue: Catalogue,
    private readonly broker: Broker,
    readonly logs: BuildLogs,
  ) {}

  async build(order: BuildOrder, tenant: Tenant, { signal, onProgress }: Job): Promise<BuildResult> {
    const { buildTimeoutMs } = this.broker.config().templates
    using limit = deadline(
      buildTimeoutMs,
      timeoutError('The build', buildTimeoutMs, 'Raise templates.buildTimeoutMs in config.yaml.'),
      signal,
    )
    return await this.logs.keep(tenant.project, order.name ?? order.spec.name ?? order.fallbackName, (note) => {
      const tell: Job['onProgress'] = (progress) => {
        note(progress)
        onProgress(progress)
      }
      return this.sandboxes.registry.borrowing(() =>
        this.#build(order, tenant, { signal: limit.signal, onProgress: tell }),
      )
    })
  }

  /** Drops what registries have said of their images. The next build asks them again. */
  forgetManifests(): Promise<Removal> {
    return removeCounting(this.#manifests, 'image')
  }

  get #manifests(): string {
    return join(this.home, 'manifests')
  }

  async #build(request: BuildOrder, tenant: Tenant, job: Job): Promise<BuildResult> {
    const { sandboxes, catalogue, broker, home } = this
    const config = broker.config()
    const {
      backend = config.sandbox.backend,
      buildArgs = {},
      network = {},
      untrusted = false,
      variables = {},
      noCache,
      dockerfile,
      spec,
      login,
    } = request
    const ownName = request.name ?? spec.name
    if (ownName) this.#requireFree(ownName)
    const rules = [...(network.allow ?? config.templates.allow), ...(network.add ?? [])].filter(
      (rule) => !network.remove?.includes(rule),
    )
    const grant = await sandboxes.grants.forChange({ ...request, network: { allow: rules } }, tenant)

    using spool = new Spool(home)
    const context = await request.readContext(spool)
    const fetcher = new Fetcher(broker, this.#manifests, { tenant, rules, untrusted, variables, login }, job)
    const lookUp = async (name: string): Promise<Built> => {
      if (name.toLowerCase() === 'scratch') return SCRATCH
      // One that is called "python" and built FROM python must not grow on itself.
      const isItself = name.toLowerCase() === (ownName ?? request.fallbackName) && !this.#isBuiltIn(name.toLowerCase())
      const template = isItself ? undefined : catalogue.lookUp(name, tenant.project)
      if (template) return catalogue.on(backend, template, tenant)
      return readImage(
        (await archiveIn(context, name, spool, job)) ?? (await fetcher.image(name)),
        spool,
        tenant.project,
      )
    }

    await using bench = new Workbench(
      sandboxes,
      { tenant, backend, resources: resourcesFor(spec, config.sandbox), grant, noCache },
      job,
    )
    const stages = new Stages(
      dockerfile,
      buildArgs,
      { context, spool, bench, job, download: (url) => fetcher.file(url, spool) },
      lookUp,
    )
    const built = await stages.build(request.target)
    const definition = { image: built.definition.image, spec: mergeSpecs(built.definition.spec, spec) }
    const name = ownName ?? (request.isImport ? built.definition.spec.name : undefined) ?? request.fallbackName
    this.#requireFree(name)
    const disk = await finish(bench, built.root, definition)
    await bench.close()

    const version = sha256(JSON.stringify([disk.id, definition])).slice(0, 12)
    const current = catalogue.lookUp(name, tenant.project)
    const template =
      current?.version === version
        ? current
        : await this.#install({ name, version, definition }, disk, bench.stepIds, tenant, job)
    return { ...catalogue.describe(template), steps: stages.counts }
  }

  #install(
    { name, version, definition }: Omit<Template, 'root'>,
    disk: Sandbox,
    stepIds: string[],
    tenant: Tenant,
    job: Job,
  ): Promise<Template> {
    const { copies, factory, origins } = this.sandboxes
    const change = { role: 'template', name, template: name, templateVersion: version, definition, stepIds } as const
    return copies.make(disk, [change], { memory: false, durable: true }, async ([copy]) => {
      const template = templateOf(copy as Sandbox)
      const plan = await factory.plan({ template }, tenant, job)
      if (factory.savesMemory(plan.record)) await origins.started(plan, job)
      else if (hasStartup(plan.record.startup)) {
        job.onProgress({ level: 'step', text: `Starting the template ${name}, to see that it gets ready` })
        await origins.tryOut(plan, job, async () => {})
      }
      job.signal.throwIfAborted()
      await this.catalogue.install(copy as Sandbox)
      return template
    })
  }

  #isBuiltIn(name: string): boolean {
    return name === 'scratch' || this.catalogue.builtIn.some((template) => template.name === name)
  }

  #requireFree(name: string): void {
    if (this.#isBuiltIn(name))
      throw new HutchError(
        'conflict',
        `The name ${name} is that of a built-in template.`,
        'Give it another with --name.',
      )
  }
}

/** A template that runs in little memory may well need more to be built. */
const resourcesFor = ({ resources = {} }: TemplateSpec, usual: { memoryMiB: number }): TemplateSpec['resources'] => ({
  ...resources,
  memoryMiB: Math.max(resources.memoryMiB ?? 0, usual.memoryMiB),
})

/** The last step of every build. It has a sandbox of its own, whose start puts the disk's layers in order. */
async function finish(bench: Workbench, root: Built['root'], definition: Definition): Promise<Sandbox> {
  const [user, envs] = [userOf(definition), envsOf(definition)]
  const [issue] = envsSchema.safeParse(envs).error?.issues ?? []
  if (issue)
    throw new HutchError(
      'invalid_config',
      inline(`The template's variables ${issue.path.join('.')} ${issue.message}.`),
      'Correct its ENV.',
    )
  const inputs = ['finish', user, envs.PATH]
  const cached = bench.find(root, inputs)
  if (cached) return cached
  await bench.close()
  return bench.step(root, inputs, async (files) => {
    await files.finish(envs.PATH)
    // Or no sandbox of it would start.
    await files.ownerOf(user)
  })
}

/** `oci-archive:image.tar`, or just `./image.tar`. */
async function archiveIn(context: Tree, name: string, spool: Spool, { signal }: Job): Promise<BlobSource | undefined> {
  const [, path = /^\.\/|\.(tar|tar\.gz|tgz)$/.test(name) ? name : undefined] =
    /^(?:oci|oci-archive|docker-archive):(.+)$/.exec(name) ?? []
  if (path === undefined) return undefined
  const node = context.get(path)
  if (node?.type === 'file') return archiveSource(await readTree(node.content, spool, inline(path), signal), path)
  if (node?.type === 'directory') return archiveSource(new Tree(node), path)
  throw new HutchError(
    'not_found',
    `The template's folder has no ${inline(path)}.`,
    'Put it there, or bring it in with "hutch template import".',
  )
}
