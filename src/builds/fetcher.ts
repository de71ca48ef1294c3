// All that the host fetches for a build: images, and the URLs of ADD. It goes by the same rules as a guest's traffic.
import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Broker } from '../broker/broker.js'
import { download } from '../broker/egress/download.js'
import { Egress } from '../broker/egress/egress.js'
import { type Grant, NO_GRANT } from '../broker/egress/grant.js'
import { HutchError } from '../protocol/errors.js'
import { type Destination, destinationOf, formatPattern, isLoopbackHost } from '../protocol/hosts.js'
import type { Variables } from '../protocol/network-api.js'
import type { Tenant } from '../sandboxes/factory.js'
import { sha256 } from '../store/blobs.js'
import { writePrivate } from '../store/flush.js'
import { LOCAL_PROJECT } from '../store/projects.js'
import { bytesOf, type Content, contentOf, hashOf, type Spool } from '../templates/files/spool.js'
import type { Job } from '../templates/image-cache.js'
import type { BlobSource } from '../templates/oci/image.js'
import { hostRegistry, parseReference } from '../templates/oci/reference.js'
import { registrySource } from '../templates/oci/registry.js'

export interface FetchTerms {
  tenant: Tenant
  /** The build's own. */
  rules: string[]
  untrusted: boolean
  variables: Variables
  /** In place of the owner's. */
  login?: string | undefined
}

export class Fetcher {
  constructor(
    private readonly broker: Broker,
    /** Holds the manifests that registries have given. */
    private readonly folder: string,
    private readonly terms: FetchTerms,
    private readonly job: Job,
  ) {}

  async file(url: URL, spool: Spool): Promise<Content> {
    const response = await download(this.#egress({ allow: this.terms.rules }), url, {}, this.job.signal)
    const failed = (problem: string): HutchError =>
      new HutchError('build_failed', `${url.origin}${url.pathname} ${problem}.`, 'Check the address.')
    if (response.statusCode === 200)
      return spool.add(response).catch((error) => Promise.reject(response.errored ? failed('was cut off') : error))
    response.destroy()
    throw failed(`answered ${response.statusCode}`)
  }

  /** A registry may keep its tokens and its blobs on any public host. */
  async image(name: string): Promise<BlobSource> {
    const { tenant, rules, untrusted, variables } = this.terms
    const { registry: usual = hostRegistry(), registries } = this.broker.config().templates
    const reference = parseReference(name, () => usual)
    const {
      url: mirror,
      username,
      password,
    } = Object.entries(registries).find(([key]) => key.toLowerCase() === reference.registry)?.[1] ?? {}
    const url = new URL(mirror ?? `https://${reference.registry}`)
    const destination = destinationOf(url) as Destination
    const { host } = destination
    const isChosen = !untrusted || rules.some((rule) => [host, formatPattern(destination)].includes(rule))
    const isOwners = mirror !== undefined || reference.registry === usual?.split('/')[0]
    const egress = this.#egress({
      allow: [...rules, 'public', ...(isChosen ? [formatPattern({ host, port: '*' })] : [])],
      approved: isOwners ? [{ ...destination, reach: 'exact' }] : [],
    })
    const get = (target: URL, headers: Record<string, string>): ReturnType<typeof download> =>
      download(egress, target, headers, this.job.signal)
    // Only a registry on this machine may do without TLS unasked.
    if (!mirror && isLoopbackHost(host)) {
      await get(new URL('/v2/', url), {}).then(
        (response) => response.destroy(),
        () => Object.assign(url, { protocol: 'http:' }),
      )
    }
    const mayLogIn = isChosen && tenant.project === LOCAL_PROJECT
    const login = async (): Promise<string | undefined> =>
      this.terms.login ??
      (password && mayLogIn ? `${username}:${await this.broker.credentials.read(password, variables)}` : undefined)
    return this.#remembering(registrySource(reference, { url, login, get }))
  }

  /** A tag is looked up at each build. If the registry cannot be asked, what it last said will do. */
  #remembering(source: BlobSource): BlobSource {
    const pathOf = (key: string): string => join(this.folder, sha256(JSON.stringify([this.terms.tenant.project, key])))
    const recall = (key: string): Content | undefined =>
      existsSync(pathOf(key)) ? contentOf(readFileSync(pathOf(key))) : undefined
    const remember = async (key: string, content: Content): Promise<Content> => {
      const bytes = await bytesOf(content, 'The manifest')
      mkdirSync(this.folder, { recursive: true })
      writePrivate(pathOf(key), bytes.toString())
      return content
    }
    const instead = (thrown: unknown): Content => {
      const { code, message } = HutchError.from(thrown)
      const last = ['connection_refused', 'permission_denied', 'rate_limited'].includes(code) && recall(source.name)
      if (!last) throw thrown
      this.job.onProgress({ level: 'notice', text: `${message} The last known version of ${source.name} is used.` })
      return last
    }
    return {
      name: source.name,
      top: (spool) => source.top(spool).then((content) => remember(source.name, content), instead),
      async get(descriptor, kind, spool) {
        const known = kind !== 'layer' && recall(descriptor.digest)
        if (known && `sha256:${await hashOf(known)}` === descriptor.digest) return known
        const content = await source.get(descriptor, kind, spool)
        return kind === 'layer' ? content : remember(descriptor.digest, content)
      },
    }
  }

  #egress(change: Partial<Grant>): Egress {
    const { project, reachesPrivateHosts } = this.terms.tenant
    const grant = { ...NO_GRANT, publicOnly: !reachesPrivateHosts, ...change }
    return new Egress(this.broker, {
      grant: () => grant,
      store() {},
      audit: (decision) => this.broker.audit.record({ project, sandboxId: null }, decision),
      howToAllow: (rule) => `"--allow ${rule}"`,
    })
  }
}
