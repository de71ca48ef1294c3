// Joining one vault to another, with its history.
import type { Merged } from '../../protocol/ghosts/vault-api.js'
import { type Conflict, combine, type Incoming, textOf } from './combine.js'
import { blocksOf, lengthOf, type Memory, memoryAt, newEntries } from './entries.js'
import type { Folder } from './folder.js'
import { fieldsOf } from './git.js'
import { changesBetween } from './history.js'
import { OWNER, type Vault } from './vault.js'

export const IDENTITY = 'CLAUDE.md'

interface Side {
  name: string
  vault: Vault
}

/** After an earlier merge, only what the source has changed since then comes in. */
export async function merge(source: Side, target: Side): Promise<Merged> {
  const { vault } = target
  const tip = await source.vault.settled(({ commit }) => commit)
  return vault.settled(async ({ commit: head }) => {
    await vault.git(['fetch', '--quiet', '--no-tags', '--no-auto-gc', '--', source.vault.folder, 'HEAD'])
    const base = await vault.line(['merge-base', head, tip]).catch(() => undefined)
    if (base === tip) return { commit: head, changed: false, files: [], conflicts: [], overflow: [] }

    const places = { ours: `in ${target.name}`, theirs: `in ${source.name}` }
    const [conflicts, overflow]: [Conflict[], string[]] = [[], []]
    const changes = await changesBetween(vault, base, tip)
    for (const change of changes) {
      const { path, theirs } = change
      // What the source has dropped, the target may still want.
      if (!theirs || memoryAt(path) || path.toLowerCase() === IDENTITY.toLowerCase()) continue
      const conflict = combine(vault.files, change, places, `from-${source.name}`)
      if (conflict) conflicts.push(conflict)
    }
    for (const change of changes) {
      const memory = memoryAt(change.path)
      if (memory) overflow.push(...unite(vault.files, memory, change, source.name))
    }
    const committed = await vault.commit(`Merge ${source.name}`, OWNER, head, tip)
    const files = fieldsOf(await vault.git(['diff-tree', '-r', '-z', '--name-only', head, committed.commit]))
    return { ...committed, files, conflicts, overflow }
  })
}

/** Returns the file that has what did not fit, if anything did not. */
function unite(files: Folder, memory: Memory, { base, theirs }: Incoming, source: string): string[] {
  const path = files.spell(memory.name)
  const name = `${memory.name.replace('.md', '').toLowerCase()}-from-${source}.md`
  const spillPath = files.get(`knowledge/${name}`) === undefined ? name : `knowledge/${name}`
  const [ours, spilled] = [files.text(path), files.text(spillPath)]
  const [kept, spill] = [blocksOf(ours), blocksOf(spilled)]
  const counts = [kept.length, spill.length]
  for (const entry of newEntries(textOf(theirs), ours, spilled, textOf(base)))
    (lengthOf(kept.join('') + entry) <= memory.cap ? kept : spill).push(entry)
  if (kept.length !== counts[0]) files.setText(path, kept.join(''))
  if (spill.length === counts[1]) return []
  files.setText(spillPath, spill.join(''))
  return [spillPath]
}
