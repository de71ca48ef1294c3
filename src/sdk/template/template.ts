import { statSync } from 'node:fs'
import { basename, resolve } from 'node:path'
import { HutchError, rethrow } from '../../protocol/errors.js'
import type { OnProgress, Progress } from '../../protocol/events.js'
import type { TransferPart } from '../../protocol/file-schemas.js'
import { encodePacket, type Packet, packetParts } from '../../protocol/packets.js'
import { PartFile } from '../../protocol/part-file.js'
import { inline } from '../../protocol/plain-text.js'
import type { BackendName } from '../../protocol/sandbox-api.js'
import type { BuildRequest, BuildResult, TemplateInfo } from '../../protocol/template-api.js'
import { readTransfer } from '../../protocol/transfer-reader.js'
import { Client } from '../client.js'
import type { ConnectionOptions } from '../endpoint.js'
import { isSecretName } from '../folder/secrets.js'
import { type GrantOptions, grantRequest } from '../grant.js'
import { refuseUnknown } from '../options.js'
import { toStderr } from '../progress.js'
import { settingVariables } from '../variables.js'
import { nameFrom, TemplateFolder } from './folder.js'
import { type InitOptions, type InitResult, scaffold } from './scaffold.js'

export interface TransferOptions extends ConnectionOptions {
  /** Steps, their output, and notices. By default they go to stderr. */
  onProgress?: OnProgress
  /** Cancels it. The last good version stays. */
  signal?: AbortSignal
}

export interface ImportOptions extends TransferOptions {
  /** Default: the one that it gives itself, or else that of its folder or file. */
  name?: string
  /** Where its steps run. Default: `vm`, unless config.yaml names another. */
  backend?: BackendName
}

/** Its steps reach npm, PyPI and Debian's mirrors, unless `network` or config.yaml says otherwise. */
export interface BuildOptions extends ImportOptions, GrantOptions {
  /** A Dockerfile with another name, or in another folder. */
  file?: string
  /** Values for its ARGs. */
  buildArgs?: Record<string, string>
  /** The stage to build. Default: the last. */
  target?: string
  /** Runs every step again. */
  noCache?: boolean
  /** For a Dockerfile that is not your own: unless a rule names its registries, they must be public, and get no login. */
  untrusted?: boolean
}

/** Named file systems that sandboxes start from, with what they run and what they offer. */
export const Template = {
  /** Writes a Dockerfile and a template.yaml for Python, for Node, or for the project that is in the folder. */
  async init(dir = '.', options: InitOptions = {}): Promise<InitResult> {
    return Promise.resolve()
      .then(() => scaffold(dir, options))
      .catch(rethrow)
  },

  /** Builds a folder's Dockerfile. The result takes the place of any template of its name; sandboxes keep theirs. */
  async build(dir = '.', options: BuildOptions = {}): Promise<BuildResult> {
    const { url, apiKey, clientEnv, onProgress = toStderr, signal, network, secrets, file, ...rest } = options
    const { name, backend, buildArgs, target, noCache, untrusted, ...unknown } = rest
    refuseUnknown(unknown)
    const client = Client.for(options)
    const folder = await Promise.resolve()
      .then(() => new TemplateFolder(dir, file))
      .catch(rethrow)
    const { dockerfile, spec, root } = folder
    const { variables, ...grant } = grantRequest(client, options)
    const request = {
      ...{ ...rest, ...grant, dockerfile, spec, fallbackName: nameFrom(basename(root)) },
      variables: { ...(await settingVariables(client)), ...variables },
    }
    return send(client, request, withWarnings(folder.context(client.home), onProgress), options)
  },

  /** Does what `build` does, on the daemon that `url` or `HUTCH_URL` names. */
  async deploy(dir = '.', options: BuildOptions = {}): Promise<BuildResult> {
    if (Client.for(options).remote) return Template.build(dir, options)
    throw new HutchError(
      'invalid_argument',
      'There is no remote daemon to deploy to.',
      'Set HUTCH_URL and HUTCH_API_KEY, or use "hutch template build".',
    )
  },

  /** The built-in ones first. */
  async list(options: ConnectionOptions = {}): Promise<TemplateInfo[]> {
    return Client.for(options).json('GET', '/templates')
  },

  async info(name: string, options: ConnectionOptions = {}): Promise<TemplateInfo> {
    return Client.for(options).json('GET', routeOf(name))
  },

  /** Sandboxes that were started from it are not harmed. */
  async remove(name: string, options: ConnectionOptions = {}): Promise<void> {
    await Client.for(options).json('DELETE', routeOf(name))
  },

  /** Writes its files and settings to `path`, as an OCI archive. The file appears whole or not at all. */
  async export(name: string, path: string, options: TransferOptions = {}): Promise<{ path: string; bytes: number }> {
    const { onProgress = toStderr, signal } = options
    try {
      using file = new PartFile(resolve(path), 0o666)
      let bytes = 0
      const reply = await Client.for(options).stream<Progress | null>('GET', `${routeOf(name)}/archive`, { signal })
      await reply.consume((progress, body) => {
        bytes += body.length
        return progress ? onProgress(progress) : file.write(body)
      })
      file.commit()
      return { path: resolve(path), bytes }
    } catch (error) {
      throw HutchError.from(error)
    }
  },

  /** Makes a template of what `export`, `docker save` or any tool for OCI archives wrote. */
  async import(path: string, options: ImportOptions = {}): Promise<BuildResult> {
    const { url, apiKey, clientEnv, onProgress, signal, name, backend, ...unknown } = options
    refuseUnknown(unknown)
    if (!statSync(path, { throwIfNoEntry: false }))
      throw new HutchError('not_found', `${resolve(path)} does not exist.`, 'Check the path.')
    const fallbackName = nameFrom(basename(resolve(path)).replace(/(\.oci)?\.(tar|tar\.gz|tgz)$/i, ''))
    const inner = `${fallbackName}.tar`
    function* context(): Generator<Packet<TransferPart>> {
      for (const { head, body } of readTransfer(path))
        yield { head: 'path' in head ? { ...head, path: `${inner}/${head.path}` } : head, body }
    }
    const dockerfile = { name: 'The import', text: `FROM oci-archive:${inner}` }
    return send(Client.for(options), { name, backend, fallbackName, dockerfile, isImport: true }, context(), options)
  },
}

function routeOf(name: string): string {
  if (typeof name === 'string' && /^\w/.test(name.trim()))
    return `/templates/${encodeURIComponent(name.trim().toWellFormed())}`
  throw new HutchError(
    'not_found',
    `${JSON.stringify(name)} is not a template's name.`,
    '"hutch template list" shows them.',
  )
}

async function send(
  client: Client,
  request: Omit<BuildRequest, 'type'>,
  context: Iterable<Packet<TransferPart>>,
  { onProgress = toStderr, signal }: TransferOptions,
): Promise<BuildResult> {
  function* bytes(): Generator<Buffer> {
    yield encodePacket({ type: 'build', ...request })
    for (const { head, body } of context) yield* packetParts(head, body)
  }
  return (await client.stream<Progress, BuildResult>('POST', '/templates', { bytes: bytes(), signal })).consume(
    onProgress,
  )
}

/** As in Docker, only .dockerignore keeps a file out. Its owner hears of what they may not want in a template. */
function* withWarnings(
  context: Iterable<Packet<TransferPart>>,
  onProgress: OnProgress,
): Generator<Packet<TransferPart>> {
  const [secrets, leftOut]: [string[], string[]] = [[], []]
  for (const part of context) {
    const { head } = part
    if (head.type === 'left-out') leftOut.push(head.path)
    else if (head.type === 'file' && isSecretName(head.path)) secrets.push(head.path)
    yield part
  }
  const tell = (paths: string[], text: string): unknown =>
    paths.length > 0 && onProgress({ level: 'notice', text: `${text}: ${paths.slice(0, 10).map(inline).join(', ')}.` })
  tell(secrets, 'These look like secrets, and COPY can take them unless .dockerignore lists them')
  tell(leftOut, 'These are left out, since they are not plain files with UTF-8 names')
}
