import { Ellipsis, Unplug } from 'lucide-react'
import { type ReactNode, useEffect, useRef } from 'react'
import { Link, useLocation, useSearch } from 'wouter'
import { APP_PATH } from '../../protocol/sandbox-names.js'
import { AWAY } from '../api/client.js'
import { isAway } from '../live/feed.js'
import { useStore } from '../live/store.js'
import { pageTitle } from '../ui/page.js'
import { Count } from '../ui/tag.js'
import { Toasts } from '../ui/toasts.js'
import { Boundary } from './boundary.js'
import { type Place, totalOf, usePlaces } from './places.js'
import { IN_THE_BAR, Views } from './views.js'

export function Shell(): ReactNode {
  const [[location], places, title] = [useLocation(), usePlaces(), useStore(pageTitle)]
  const main = useRef<HTMLElement>(null)
  const [total, others] = [totalOf(places), places.slice(IN_THE_BAR)]

  useEffect(() => {
    document.title = `${total > 0 ? `(${total}) ` : ''}${title} · Hutch`
    navigator.setAppBadge?.(total).catch(() => {})
  }, [total, title])

  // The link that led here may be gone, and the keyboard would start from the top again.
  const address = `${location}?${useSearch()}`
  const before = useRef(address)
  useEffect(() => {
    if (address !== before.current && document.activeElement === document.body) main.current?.focus()
    before.current = address
  }, [address])

  const linkTo = ({ href, text, icon: Icon, count = 0 }: Place, className: string, stands = [href]): ReactNode => (
    <Link
      key={href}
      href={href}
      className={className}
      aria-current={stands.some((one) => location.startsWith(one)) ? 'page' : undefined}
    >
      <Icon /> <span className="grow">{text}</span> <Count of={count} what="new" />
    </Link>
  )
  const more = { href: '/more', text: 'More', icon: Ellipsis, count: totalOf(others) }

  return (
    <div className="shell">
      <nav className="places" aria-label="Hutch">
        <button type="button" className="button skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        <span className="brand">
          <img src={`${APP_PATH}/icon.svg`} alt="" width={26} height={26} /> Hutch
        </span>
        {places.map((place) => linkTo(place, others.includes(place) ? 'wide-only' : ''))}
        {others.length > 0 &&
          linkTo(
            more,
            'narrow-only',
            [more, ...others].map(({ href }) => href),
          )}
      </nav>
      <main ref={main} tabIndex={-1}>
        {useStore(isAway) && (
          <p className="away" role="alert">
            <Unplug />{' '}
            <span>
              <strong>{AWAY.message}</strong> Trying again. {AWAY.hint}
            </span>
          </p>
        )}
        <Boundary place={location}>
          <Views />
        </Boundary>
      </main>
      <Toasts />
    </div>
  )
}
