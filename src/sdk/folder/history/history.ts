import type { HistoryLimits } from '../../../protocol/git/limits.js'
import {
  type Commit,
  encodeCommit,
  objectId,
  parseCommit,
  parseTree,
  TREE_MODE,
  type TreeEntry,
} from '../../../protocol/git/objects.js'
import type { Packet } from '../../../protocol/packets.js'
import type { ObjectHead, SourceEnd } from '../../../protocol/schemas.js'
import type { Baseline } from '../../../protocol/sync-api.js'
import type { Checkout } from '../checkout.js'
import { runGit } from '../git.js'
import { ObjectReader } from '../object-reader.js'
import { holdsSecret } from '../secrets.js'
import { type Exclusions, type Folder, OverBudget, TreeFilter } from './filter.js'

/** For listing the commits, and as long again for reading them. */
const STEP_MS = 10_000

const WITHHELD_MESSAGE = Buffer.from('This message was left out because it looks like a secret\n')

export interface History {
  objects: Packet<ObjectHead>[]
  head: SourceEnd['head']
  /** Why there is less than the repository has. */
  notice: string | undefined
}

interface Loaded {
  content: Buffer
  commit: Commit
  /** Nothing if the commit does not have the folder. */
  folder: Folder | undefined
  /** Those that the guest gets: all of them or none, since git can only cut a history in that way. */
  parents: string[]
}

/** The recent commits of HEAD that are not `known` to the guest, as far as they can be read within the limits. */
export async function readHistory(
  checkout: Checkout,
  limits: HistoryLimits,
  exclusions: Exclusions,
  known: Baseline['commits'],
): Promise<History> {
  const { lines, isWhole } = await listCommits(checkout, limits.commits)
  using reader = new ObjectReader(checkout.root)
  const walk = new Walk(
    checkout,
    reader,
    new TreeFilter(reader, checkout.format, exclusions, limits.sizeMiB * 2 ** 20),
    known,
  )
  let isLate = false
  const timer = setTimeout(() => {
    isLate = true
    reader[Symbol.dispose]()
  }, STEP_MS)
  const cause = await walk.select(lines, limits.commits).then(
    (isCut) =>
      isCut ? `the limit is ${limits.commits}` : isWhole ? undefined : 'git did not list more in time, or failed',
    (error) => {
      if (error instanceof OverBudget) return `more would be over ${limits.sizeMiB} MiB`
      return isLate
        ? `reading more takes over ${STEP_MS / 1000} s`
        : 'the repository lacks objects, and Hutch fetches none'
    },
  )
  clearTimeout(timer)
  const extent =
    walk.count === 0
      ? 'No git history was'
      : `Only ${walk.count} of the git history's commits ${walk.count === 1 ? 'was' : 'were'}`
  return { ...walk.write(), notice: cause && `${extent} copied: ${cause}.` }
}

/** Newest first, each with its parents. For a folder inside a repository, only those that touch it. */
async function listCommits(
  { root, prefix, commit }: Checkout,
  most: number,
): Promise<{ lines: string[][]; isWhole: boolean }> {
  const linesOf = (text = ''): string[][] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '))
  if (!commit) return { lines: [], isWhole: true }
  const args = ['rev-list', '--parents', `--max-count=${most}`, commit, '--', ...(prefix ? ['.'] : [])]
  return runGit(root, args, { timeoutMs: STEP_MS }).then(
    (text) => ({ lines: linesOf(text), isWhole: true }),
    (error: { stdout?: string }) => ({ lines: linesOf(error.stdout), isWhole: false }),
  )
}

class Walk {
  readonly #selected = new Map<string, Loaded>()
  #head: string | undefined

  constructor(
    private readonly checkout: Checkout,
    private readonly reader: ObjectReader,
    private readonly filter: TreeFilter,
    private readonly known: Baseline['commits'],
  ) {}

  get count(): number {
    return this.#selected.size
  }

  /** Resolves with whether `most` was too few. If it fails, what it has selected so far stands. */
  async select(lines: string[][], most: number): Promise<boolean> {
    const isNew = (id: string): boolean => !this.#selected.has(id) && !this.known[id]
    const head = lines[0]?.[0]
    if (head && isNew(head)) this.#selected.set(head, await this.#load(head))
    this.#head = head
    let isCut = false
    for (const [id = '', ...parents] of lines) {
      const child = this.#selected.get(id)
      const wanted = parents.filter(isNew)
      if (!child) continue
      if (this.count + wanted.length > most) isCut = true
      else {
        const loaded = await Promise.all(wanted.map(async (parent) => [parent, await this.#load(parent)] as const))
        for (const [parent, commit] of loaded) this.#selected.set(parent, commit)
        child.parents = parents
      }
    }
    return isCut
  }

  write(): Omit<History, 'notice'> {
    const objects = new Map<string, Packet<ObjectHead>>()
    const ids = new Map(Object.entries(this.known))
    for (const [original, { content, commit, folder, ...kept }] of this.#parentsFirst()) {
      const tree = this.filter.write(folder, (object, id, body) => objects.set(id, { head: { object }, body }))
      const parents = [...new Set(kept.parents.map((parent) => ids.get(parent) ?? parent))]
      const shallow = parents.length === 0 && commit.parents.length > 0
      const message = holdsSecret('', commit.message) ? WITHHELD_MESSAGE : commit.message
      const isSame =
        tree === commit.tree && message === commit.message && (shallow || `${parents}` === `${commit.parents}`)
      const body = isSame ? content : encodeCommit({ ...commit, tree, parents, message })
      ids.set(original, objectId(this.checkout.format, 'commit', body))
      // One that was rewritten names no parent that is missing.
      objects.set(original, { head: { object: 'commit', original, shallow: shallow && isSame }, body })
    }
    return { objects: [...objects.values()], head: this.#head }
  }

  #parentsFirst(): Map<string, Loaded> {
    const ordered = new Map<string, Loaded>()
    // A stack, since recursion would not reach the end of a long history.
    const stack = this.#head && this.#selected.has(this.#head) ? [this.#head] : []
    for (let id = stack.at(-1); id; id = stack.at(-1)) {
      const loaded = this.#selected.get(id) as Loaded
      const next = loaded.parents.find((parent) => this.#selected.has(parent) && !ordered.has(parent))
      if (next) stack.push(next)
      else ordered.set(stack.pop() as string, loaded)
    }
    return ordered
  }

  async #load(id: string): Promise<Loaded> {
    const content = await this.filter.read(id)
    const commit = parseCommit(content)
    let tree: string | undefined = commit.tree
    for (const name of this.checkout.prefix.split('/').slice(0, -1)) {
      const entries: TreeEntry[] = tree ? parseTree(this.checkout.format, await this.reader.read(tree)) : []
      tree = entries.find((entry) => entry.mode === TREE_MODE && `${entry.name}` === name)?.id
    }
    return { content, commit, folder: tree === undefined ? undefined : await this.filter.load(tree), parents: [] }
  }
}
