import { matchesHost, parsePattern } from '../../protocol/hosts.js'
import { ranges, unwrap } from '../outbound/addresses.js'
import type { Fence } from './grant.js'

/** The range that stands for every address, those of IPv6 too. */
export const EVERYWHERE = '0.0.0.0/0'

/** Whether a host is closed, or else how to tell by one of its addresses. */
export type Closure = boolean | ((address: string) => boolean)

const isRange = (text: string): boolean => text.includes('/')

/** A name is judged without its addresses where it can be, since looking it up carries it out. */
export function closureOf({ deny, except }: Fence): (host: string) => Closure {
  const [openRanges, openNames] = [except.filter(isRange), except.filter((text) => !isRange(text)).map(parsePattern)]
  const deniesAll = deny.includes(EVERYWHERE)
  const [isDenied, isOpen] = [ranges(...deny), ranges(...openRanges)]
  return (host) => {
    if (deny.length === 0 || except.includes(EVERYWHERE) || openNames.some((name) => matchesHost(name, host)))
      return false
    if (deniesAll && openRanges.length === 0) return true
    return (address) => (deniesAll || isDenied(unwrap(address))) && !isOpen(unwrap(address))
  }
}
