import { ChevronLeft } from 'lucide-react'
import { Fragment, type ReactNode, useEffect } from 'react'
import { Link, useLocation } from 'wouter'
import { Store } from '../live/store.js'

export const pageTitle = new Store('')

export type Tab = readonly [href: string, text: string]

interface PageProps {
  title: string
  /** Beside the title, and under it. */
  badge?: ReactNode
  about?: ReactNode
  back?: Tab
  actions?: ReactNode
  /** The first is the page's own address, and the others lie below that. */
  tabs?: readonly Tab[]
  children: ReactNode
}

export function Page({ title, badge, about, back, actions, tabs, children }: PageProps): ReactNode {
  useEffect(() => pageTitle.set(title), [title])
  return (
    <>
      <header className="page-head">
        <div className="heading">
          {back && (
            <Link href={back[0]} className="button quiet bare" aria-label={`Back to ${back[1]}`}>
              <ChevronLeft />
            </Link>
          )}
          <div className="grow">
            <div className="row">
              <h1>{title}</h1>
              {badge}
            </div>
            {about && <p className="muted small">{about}</p>}
          </div>
          {actions && <div className="row actions">{actions}</div>}
        </div>
        {tabs && <Tabs tabs={tabs} label={`Parts of ${title}`} />}
      </header>
      {children}
    </>
  )
}

function Tabs({ tabs, label }: { tabs: readonly Tab[]; label: string }): ReactNode {
  const [location] = useLocation()
  const [current] = tabs.findLast(([href]) => `${location}/`.startsWith(`${href}/`)) ?? []
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(([href, text]) => (
        <Link
          key={href}
          href={href}
          aria-current={href === current ? 'page' : undefined}
          ref={href === current ? reveal : undefined}
        >
          {text}
        </Link>
      ))}
    </nav>
  )
}

/** `scrollIntoView` would also move the place that the Tab key starts from. */
function reveal(tab: HTMLAnchorElement | null): void {
  tab?.parentElement?.scrollTo({ left: tab.offsetLeft - 80 })
}

/** The part of a page that scrolls. */
export const Body = ({ children }: { children: ReactNode }): ReactNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
  <div className="body" tabIndex={0}>
    <div className="stack">{children}</div>
  </div>
)

export const Section = ({
  title,
  action,
  children,
}: {
  title: string
  action?: ReactNode
  children: ReactNode
}): ReactNode => (
  <section className="stack tight">
    <div className="row">
      <h2 className="grow">{title}</h2>
      {action}
    </div>
    {children}
  </section>
)

/** Names with their values. One with no value is left out. */
export const Facts = ({ of }: { of: Record<string, ReactNode> }): ReactNode => (
  <dl className="facts">
    {Object.entries(of).map(
      ([name, value]) =>
        value && (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ),
    )}
  </dl>
)

interface ItemProps {
  /** Where the whole of it leads. */
  href?: string
  title: ReactNode
  about?: ReactNode
  lead?: ReactNode
  children?: ReactNode
}

/** A row of a `<ul className="list">`. */
export const Item = ({ href, title, about, lead, children }: ItemProps): ReactNode => (
  <li className="item">
    {lead}
    <div className="grow">
      <div className="title">{href ? <Link href={href}>{title}</Link> : title}</div>
      {about && <div className="muted small">{about}</div>}
    </div>
    {children && <div className="row">{children}</div>}
  </li>
)
