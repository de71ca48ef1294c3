// Where the host's own npm and pip get their packages. Their files are read as they read them, and neither is run.

import { readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import type { Environment } from '../../protocol/home.js'
import { decodeSaved } from '../../protocol/saved-text.js'

/** The settings of INI files, as `section.key`. A later file overrides an earlier one. */
function readIni(paths: (string | undefined)[]): Map<string, string> {
  const settings = new Map<string, string>()
  for (const path of paths) {
    let section = ''
    // An indented line with no key of its own continues the one before it.
    const lines = readText(path).replace(/\n[ \t]+(?=\w+:\/\/)/g, ' ')
    for (const line of lines.split('\n').map((text) => text.trim())) {
      const [, heading] = /^\[(.+)\]$/.exec(line) ?? []
      const [, key, value = ''] = /^(@[^\s=]+|[\w-]+)\s*[=:]\s*(.*?)(?:\s+[;#].*)?$/.exec(line) ?? []
      if (heading) section = `${heading.trim().toLowerCase()}.`
      else if (key) settings.set(section + key.toLowerCase(), value.replace(/^(["'])(.*)\1$/, '$2'))
    }
  }
  return settings
}

function readText(path: string | undefined): string {
  try {
    return decodeSaved(readFileSync(path ?? ''))
  } catch {
    return ''
  }
}

/** The http and https URLs in a setting, without their logins, which are not the guest's to have. */
export function urlsIn(text = ''): URL[] {
  const words = text.split(/\s+/).filter((word) => /^https?:\/\//i.test(word) && URL.canParse(word))
  return words.map((word) => Object.assign(new URL(word), { username: '', password: '' }))
}

/** By the name of the setting: `registry`, and `@scope:registry` for each scope that has its own. */
export function npmRegistries(env: Environment): Map<string, URL> {
  const variable = (name: string): string | undefined =>
    env[`npm_config_${name}`] || env[`NPM_CONFIG_${name.toUpperCase()}`]
  const settings = readIni([
    '/etc/npmrc',
    variable('globalconfig') ?? join(dirname(dirname(process.execPath)), 'etc/npmrc'),
    variable('userconfig') ?? join(env.HOME || homedir(), '.npmrc'),
  ])
  settings.set('registry', variable('registry') ?? settings.get('registry') ?? '')
  const expand = (text: string): string => text.replace(/\$\{(\w+)\}/g, (_, name: string) => env[name] ?? '')
  const registries = [...settings].filter(([key]) => /^(@[^:]+:)?registry$/.test(key))
  return new Map(registries.flatMap(([key, value]) => urlsIn(expand(value)).map((url) => [key, url] as const)))
}

export function pipIndexes(env: Environment): { index: URL | undefined; extras: URL[]; trusted: string[] } {
  const home = env.HOME || homedir()
  const settings = readIni([
    ...['/etc/xdg/pip/pip.conf', '/etc/pip.conf', join(home, '.pip/pip.conf')],
    join(env.XDG_CONFIG_HOME || join(home, '.config'), 'pip/pip.conf'),
    env.PIP_CONFIG_FILE,
  ])
  const read = (name: string): string | undefined =>
    env[`PIP_${name.replaceAll('-', '_').toUpperCase()}`] ||
    ['install', 'global']
      .flatMap((section) => [name, name.replaceAll('-', '_')].map((key) => settings.get(`${section}.${key}`)))
      .find(Boolean)
  const trusted = read('trusted-host')?.split(/\s+/) ?? []
  return { index: urlsIn(read('index-url'))[0], extras: urlsIn(read('extra-index-url')), trusted }
}
