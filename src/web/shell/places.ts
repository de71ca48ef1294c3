import {
  Box,
  Mail as Envelope,
  Ghost,
  GitBranch,
  Inbox,
  Layers,
  type LucideIcon,
  Settings,
  ShieldCheck,
} from 'lucide-react'
import type { Mail } from '../../protocol/ghosts/mail-api.js'
import { useCaller } from '../api/caller.js'
import { useGet } from '../api/queries.js'
import { useApprovals } from '../approvals/pending.js'
import { useGhosts } from '../ghosts/queries.js'
import { unseen } from '../live/attention.js'
import { useStore } from '../live/store.js'

export interface Place {
  href: string
  text: string
  icon: LucideIcon
  /** How many things wait there. */
  count?: number
}

/** The parts of the app that this caller has. A phone shows the first four in its bar. */
export function usePlaces(): Place[] {
  const [{ seesAll }, { data: ghosts = [] }, names] = [useCaller(), useGhosts(), useStore(unseen)]
  const { data: unread = [] } = useGet<Mail[]>('/mail?unread=true&limit=100')
  const places = [
    { href: '/ghosts', text: 'Ghosts', icon: Ghost, count: ghosts.filter(({ name }) => names.includes(name)).length },
    seesAll && { href: '/sessions', text: 'Sessions', icon: GitBranch },
    { href: '/approvals', text: 'Approvals', icon: Inbox, count: useApprovals().pending.length },
    seesAll && { href: '/sandboxes', text: 'Sandboxes', icon: Box },
    { href: '/mail', text: 'Mail', icon: Envelope, count: unread.length },
    seesAll && { href: '/templates', text: 'Templates', icon: Layers },
    seesAll && { href: '/trust', text: 'Trust', icon: ShieldCheck },
    { href: '/settings', text: 'Settings', icon: Settings },
  ]
  return places.filter((place) => place !== false)
}

export const totalOf = (places: Place[]): number => places.reduce((sum, { count = 0 }) => sum + count, 0)
