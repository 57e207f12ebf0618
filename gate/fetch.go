package gate

import (
	"cmp"
)

func (j *judgement) fetchHost(call Call) (hostPattern, string, bool) {
	in, _ := decode[struct{ URL string }](j, call)
	host, scheme, ok := urlHost(in.URL)
	if !ok {
		note(&j.denied, "%s is not an http or https URL with a plain ASCII host", show(in.URL))
	}
	return host, scheme, ok
}

func (j *judgement) fetch(call Call, observe, allow *rule) {
	host, scheme, ok := j.fetchHost(call)
	if !ok {
		return
	}
	target := host.on(scheme)
	j.restrict(j.deny.domains, j.ask.domains, "fetching from "+host.String(), func(r *rule) bool { return r.domain.match(target) })
	if j.AllowsHost(target.name, target.port) {
		allow = cmp.Or(allow, &rule{text: "that lists the host " + target.name})
	}
	j.effect("it fetches from "+host.String(), cmp.Or(observe, j.observe.host(target)), cmp.Or(allow, j.allow.host(target)), Auto)
}
