// What each preset allows on this host, and what a guest's package manager must be told in order to use that.
import type { Environment } from '../../protocol/home.js'
import { destinationOf, type HostPattern, type Preset } from '../../protocol/hosts.js'
import { npmRegistries, pipIndexes, urlsIn } from './mirrors.js'

export interface Expansion {
  patterns: HostPattern[]
  envs?: Record<string, string>
  aptConfig?: string
}

export interface HostPackages {
  env: Environment
  /** Where a guest's package manager goes when it is told nothing. */
  usual(name: 'npm' | 'pypi' | 'pypi-files' | 'apt'): Promise<string[]>
  /** The Debian mirrors of the host's apt, and its settings that concern them. */
  apt(): Promise<{ mirrors: string[]; options: string[] }>
}

const patternsOf = (urls: (URL | string)[]): HostPattern[] =>
  urlsIn(urls.join(' ')).flatMap((url) => destinationOf(url) ?? [])

export const EXPANSIONS: Record<Exclude<Preset, 'public'>, (host: HostPackages) => Promise<Expansion>> = {
  async npm({ env, usual }) {
    const configured = npmRegistries(env)
    const [registry = ''] = configured.has('registry') ? [`${configured.get('registry')}`] : await usual('npm')
    return {
      patterns: patternsOf([registry, ...configured.values()]),
      envs: {
        ...Object.fromEntries([...configured].map(([key, { href }]) => [`npm_config_${key}`, href])),
        ...{
          YARN_REGISTRY: registry,
          YARN_NPM_REGISTRY_SERVER: registry,
          COREPACK_NPM_REGISTRY: registry.replace(/\/$/, ''),
        },
      },
    }
  },

  async pypi({ env, usual }) {
    const { index, extras, trusted } = pipIndexes(env)
    const settings = {
      PIP_INDEX_URL: index?.href,
      UV_DEFAULT_INDEX: index?.href,
      PIP_EXTRA_INDEX_URL: extras.join(' '),
      PIP_TRUSTED_HOST: trusted.join(' '),
    }
    return {
      // Many a mirror lists the packages, and leaves their files where they are.
      patterns: patternsOf([...(index ? [index] : await usual('pypi')), ...extras, ...(await usual('pypi-files'))]),
      envs: Object.fromEntries(Object.entries(settings).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    }
  },

  /** A template has the mirrors that it was built from in its own list of sources. */
  async apt(host) {
    const { mirrors, options } = await host.apt()
    return { patterns: patternsOf([...mirrors, ...(await host.usual('apt'))]), aptConfig: options.join('\n') }
  },
}
