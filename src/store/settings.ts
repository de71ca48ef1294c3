// Listing and changing the settings of config.yaml, with its comments and its order kept.
import { existsSync, realpathSync } from 'node:fs'
import { type Document, isAlias, isCollection, isMap, isNode, isScalar, parseDocument, visit, YAMLMap } from 'yaml'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { Setting, SettingChange } from '../protocol/settings-api.js'
import type { YamlFile } from '../protocol/yaml-file.js'
import { configFile, mistakesIn, readConfig, SETTINGS_HINT } from './config.js'
import { writePrivate } from './flush.js'

const invalid = (problem: string): HutchError => new HutchError('invalid_argument', inline(problem), SETTINGS_HINT)

export class Settings {
  constructor(private readonly path: string) {}

  /** Every setting that has a value, and where that comes from. */
  list(): Setting[] {
    const file = configFile(this.path)
    return [...leavesOf(readConfig(this.path), [])].map(({ keys, value }) => ({
      key: keys.map((key) => (/^[^.\s"]+$/.test(key) ? key : JSON.stringify(key))).join('.'),
      value,
      source: file.document.hasIn(keys) ? `${this.path}:${file.lineOf(keys)}` : 'default',
    }))
  }

  /** Makes all of the changes, or none if one is a mistake. The file's other mistakes can so be mended one by one. */
  change(changes: SettingChange[]): void {
    const file = configFile(this.path)
    const known = mistakesIn(file.value()).map(({ problem }) => problem)
    const changed: string[] = []
    for (const { key, yaml } of changes) {
      const keys = typeof key === 'string' ? splitKey(key) : key
      refuseAliases(file, keys)
      changed.push(keys.join('.'))
      if (yaml === null) remove(file.document, keys)
      else set(file.document, keys, yaml)
    }
    const mistake = mistakesIn(file.value()).find(
      ({ keys, problem }) => changed.includes(keys.join('.')) || !known.includes(problem),
    )
    if (mistake) throw invalid(mistake.problem)
    const model = file.document.get('model')
    if (changed.includes('model') && typeof model === 'string' && !/^[^/]+\/./.test(model))
      throw invalid('model: must be provider/model.')
    // It may be a link into someone's dotfiles.
    writePrivate(existsSync(this.path) ? realpathSync(this.path) : this.path, file.document.toString({ lineWidth: 0 }))
  }
}

/** `a.b."c.d"`. A model's name needs no quotes after `prices`. */
function splitKey(key: string): string[] {
  const [, model, field] = /^prices\.([^"]+?)(?:\.(input|output|cacheRead|cacheWrite))?$/.exec(key.trim()) ?? []
  if (model) return ['prices', model, ...(field ? [field] : [])]
  const parts = key.trim().match(/"[^"]+"|[^."]+/g) ?? []
  if (parts.length === 0 || parts.join('.') !== key.trim()) throw invalid(`"${key}" is not the name of a setting.`)
  return parts.map((part) => part.replaceAll('"', ''))
}

/** A change in or to a part that YAML shares would change, or lose, the settings of another place. */
function refuseAliases(file: YamlFile, keys: string[]): void {
  const along = keys.map((_, depth) => file.document.getIn(keys.slice(0, depth + 1), true))
  const target = along.at(-1)
  let isShared = along.slice(0, -1).some((node) => isAlias(node) || (isNode(node) && node.anchor))
  if (isNode(target)) {
    visit(target, {
      Value(_, node) {
        isShared ||= node.anchor !== undefined
      },
    })
  }
  if (!isShared) return
  const message = `${inline(keys.join('.'))} is shared through an alias of YAML, near line ${file.lineOf(keys)}.`
  throw new HutchError('conflict', message, `Change it in ${file.path} with an editor.`)
}

function set(document: Document, keys: string[], yaml: string): void {
  const parsed = parseDocument(yaml)
  // Text that YAML has its own use for, such as *.example.com, is meant as text.
  const isText =
    parsed.errors.length > 0 || !isNode(parsed.contents) || /^\s*\*|\[.*\*/.test(yaml.replace(/"[^"]*"/g, ''))
  const value: unknown = isText ? asText(yaml) : parsed.toJS()
  if (!isMap(document.contents)) document.contents = new YAMLMap()
  for (let depth = 1; depth < keys.length; depth++) {
    if (!isMap(document.getIn(keys.slice(0, depth), true))) document.setIn(keys.slice(0, depth), new YAMLMap())
  }
  const old = document.getIn(keys, true)
  document.setIn(keys, Object.assign(document.createNode(value), isScalar(old) && { comment: old.comment }))
}

function asText(text: string): string | string[] {
  const [, items] = /^\s*\[(.*)\]\s*$/s.exec(text) ?? []
  return items === undefined ? text : items.split(',').map((item) => item.trim().replace(/^(["'])(.*)\1$/, '$2'))
}

function remove(document: Document, keys: string[]): void {
  if (!document.hasIn(keys)) {
    throw new HutchError('not_found', `config.yaml does not set ${inline(keys.join('.'))}.`, 'Nothing was changed.')
  }
  document.deleteIn(keys)
  const parent = document.getIn(keys.slice(0, -1), true)
  if (keys.length > 1 && isCollection(parent) && parent.items.length === 0) remove(document, keys.slice(0, -1))
}

export function* leavesOf(value: unknown, keys: string[]): Generator<{ keys: string[]; value: unknown }> {
  if (value === undefined) return
  if (typeof value !== 'object' || value === null || Array.isArray(value)) yield { keys, value }
  else for (const [key, inner] of Object.entries(value)) yield* leavesOf(inner, [...keys, key])
}
