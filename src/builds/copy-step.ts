// COPY and ADD.
import { createHash } from 'node:crypto'
import { posix } from 'node:path'
import { HutchError } from '../protocol/errors.js'
import { mistakeAt } from '../templates/dockerfile/lines.js'
import type { Instruction } from '../templates/dockerfile/parse.js'
import type { Settings } from '../templates/dockerfile/settings.js'
import { listOf, wordsOf } from '../templates/dockerfile/words.js'
import { type Content, contentOf, hashOf } from '../templates/files/spool.js'
import { formatOf, writeTar } from '../templates/files/tar.js'
import { type FileNode, type Node, walk } from '../templates/files/tree.js'
import type { GuestFiles, Owner } from './guest-files.js'
import type { Materials, StepMaker } from './step.js'

/** A file, which keeps its name, or a folder, whose contents are what is copied. */
interface Item {
  name: string
  node: Node
  /** Whether an archive is to be unpacked. */
  unpacks?: boolean
}

interface Source {
  inputs: unknown
  load(): Promise<Item[]>
}

interface Placement {
  destination: string
  isFolder: boolean
  chown: string | undefined
  mode: number | undefined
}

const ROOT: Owner = { uid: 0, gid: 0 }

export const copyStep: StepMaker = async (instruction, settings, materials) => {
  const { rest, flags } = instruction
  const words = listOf(rest) ?? wordsOf(rest.replace(/(<<-?)\s+/g, '$1'), instruction)
  const destination = settings.expand(words.pop() ?? '', instruction, listOf(rest) !== undefined)
  const chmod = flags.chmod && settings.expand(flags.chmod, instruction)
  if (chmod && !/^0?[0-7]{3,4}$/.test(chmod))
    throw mistakeAt(instruction, `--chmod needs octal digits, such as 755, and has "${chmod}"`)
  const placement: Placement = {
    destination: posix.resolve(settings.workdir, destination),
    isFolder: /(^|\/)\.{0,2}$/.test(destination),
    chown: flags.chown && settings.account(flags.chown, instruction),
    mode: chmod ? Number.parseInt(chmod, 8) : undefined,
  }
  const heredocs = [...instruction.heredocs]
  const sources: Source[] = []
  for (const word of words) {
    const heredoc = word.startsWith('<<') && heredocs.shift()
    const text = heredoc && (heredoc.isLiteral ? heredoc.body : settings.expand(heredoc.body, instruction, true))
    sources.push(
      heredoc
        ? await fixed([fileItem(heredoc.name, contentOf(Buffer.from(text || '')), 0o644)])
        : await sourceOf(word, instruction, settings, materials),
    )
  }
  return {
    inputs: [instruction.keyword, placement, sources.map(({ inputs }) => inputs)],
    async prepare() {
      const items: Item[] = []
      for (const source of sources) items.push(...(await source.load()))
      return (files) => place(items, placement, files)
    },
  }
}

async function sourceOf(
  word: string,
  instruction: Instruction,
  settings: Settings,
  materials: Materials,
): Promise<Source> {
  const { keyword, flags, rest } = instruction
  const { context, bench, spool } = materials
  const pattern = settings.expand(word, instruction, listOf(rest) !== undefined)
  // As in Docker, a pattern is free to match nothing.
  const required = (items: Item[], where: string, hint: string): Item[] => {
    if (items.length > 0 || /[*?[]/.test(pattern)) return items
    throw new HutchError('not_found', `${keyword} finds no "${pattern}" in ${where}.`, hint)
  }
  if (flags.from) {
    const name = settings.expand(flags.from, instruction)
    const root = await materials.rootOf(name, instruction)
    const load = async (): Promise<Item[]> => {
      const found = await (await bench.filesOf(root)).read(pattern, spool)
      return required(
        found.map(([name, node]) => ({ name, node })),
        name,
        'A path there starts at /, whatever its WORKDIR.',
      )
    }
    return { inputs: [bench.keyOf(root), pattern], load }
  }
  if (/^([a-z+]+:\/\/|git@)/i.test(pattern)) return remote(pattern, instruction, settings, materials)
  if (flags.checksum) throw mistakeAt(instruction, '--checksum is for a URL')
  if (/^\.\.(\/|$)/.test(posix.normalize(pattern))) {
    throw mistakeAt(
      instruction,
      `"${pattern}" is outside the template's folder`,
      'Build a folder that holds it, and name the Dockerfile with --file.',
    )
  }
  const items = context
    .glob(pattern)
    .map((path) => ({ name: posix.basename(path), node: context.get(path) as Node, unpacks: keyword === 'ADD' }))
  return fixed(
    required(items, "the template's folder", 'Check the path, and that .dockerignore does not leave it out.'),
  )
}

/** With a checksum, the file need not be fetched in order to know that it is the same. */
async function remote(
  address: string,
  instruction: Instruction,
  settings: Settings,
  { download }: Materials,
): Promise<Source> {
  if (instruction.keyword !== 'ADD') throw mistakeAt(instruction, 'COPY takes no URL', 'Use ADD.')
  if (!/^https?:/i.test(address) || !URL.canParse(address) || /\.git(#.*)?$/.test(address)) {
    throw mistakeAt(instruction, 'ADD fetches only files, by http or https', 'For a repository, use RUN git clone.')
  }
  const url = new URL(address)
  const name = posix.basename(url.pathname) || '__unnamed__'
  const checksum = settings.expand(instruction.flags.checksum ?? '', instruction).toLowerCase()
  const load = async (): Promise<Item[]> => {
    const content = await download(url)
    const found = `sha256:${await hashOf(content)}`
    if (checksum && checksum !== found)
      throw new HutchError('build_failed', `The checksum of ${name} is ${found}, and not ${checksum}.`, 'Check both.')
    return [fileItem(name, content, 0o600)]
  }
  return checksum ? { inputs: [name, checksum], load } : fixed(await load())
}

const fileItem = (name: string, content: Content, mode: number): Item => ({
  name,
  node: { type: 'file', content, mode, ...ROOT, mtime: Math.floor(Date.now() / 1000) },
})

/** Files that are at hand. Their times are no part of their content. */
async function fixed(items: Item[]): Promise<Source> {
  const hash = createHash('sha256')
  for (const { name, node } of items) {
    for (const [path, entry] of entriesOf(node, name)) {
      const what = entry.type === 'file' ? await hashOf(entry.content) : entry.type === 'symlink' && entry.target
      hash.update(JSON.stringify([path, entry.type, entry.mode, what]))
    }
  }
  return { inputs: hash.digest('hex'), load: async () => items }
}

const entriesOf = (node: Node, name: string): Iterable<[string, Node]> =>
  node.type === 'directory' ? walk(node) : [[name, node]]

async function place(
  items: Item[],
  { destination, isFolder, chown, mode }: Placement,
  files: GuestFiles,
): Promise<void> {
  const owner = chown === undefined ? undefined : await files.ownerOf(chown)
  const intoFolder = isFolder || (await files.isFolder(destination))
  if (items.length > 1 && !intoFolder) {
    throw new HutchError(
      'invalid_config',
      `Several files cannot all become ${destination}.`,
      'End the destination with a /.',
    )
  }
  // One copy for each node, so that hard links stay linked.
  const changed = new Map<Node, Node>()
  const change = ([path, node]: [string, Node]): [string, Node] => {
    if (!changed.has(node)) changed.set(node, { ...node, ...owner, mode: mode ?? node.mode })
    return [`./${path}`, changed.get(node) as Node]
  }
  for (const [folder, batch] of batchesOf(items, destination, intoFolder)) {
    const plain: Item[] = []
    for (const item of batch) {
      if (!(item.unpacks && item.node.type === 'file' && (await unpack(item.node, destination, owner, files))))
        plain.push(item)
    }
    const entries = plain.flatMap(({ name, node }) => [...entriesOf(node, name)]).map(change)
    if (plain.length > 0)
      await (entries.length > 0
        ? files.unpack(folder, owner ?? ROOT, writeTar(entries))
        : files.makeFolder(folder, owner ?? ROOT))
  }
}

function batchesOf(items: Item[], destination: string, intoFolder: boolean): [folder: string, items: Item[]][] {
  const [only] = items
  if (intoFolder || only?.node.type !== 'file') return [[destination, items]]
  return [[posix.dirname(destination), [{ ...only, name: posix.basename(destination) }]]]
}

/** Returns false for a file that is no archive. */
async function unpack(
  { content }: FileNode,
  folder: string,
  owner: Owner | undefined,
  files: GuestFiles,
): Promise<boolean> {
  const format = await formatOf(content)
  if (!format || !(await files.holdsTar(content, format))) return false
  await files.unpack(folder, owner ?? ROOT, content.chunks(), format)
  if (owner) await files.chown(folder, content, format, owner)
  return true
}
