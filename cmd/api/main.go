// Command api serves Presstime's HTTP API and its console. It keeps no state, so any number may run.
package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/presstime/presstime/cmd/api/internal/access"
	"github.com/presstime/presstime/cmd/internal/program"
	"github.com/presstime/presstime/pkg/engine"
	"github.com/presstime/presstime/pkg/ops"
	"github.com/presstime/presstime/pkg/schema"
	"github.com/presstime/presstime/pkg/setting"
)

type flags struct {
	Listen         string `default:"127.0.0.1:8080" help:"Serve the console and the API here."`
	ProbeListen    string `placeholder:"HOST:PORT" help:"Serve /healthz, /readyz and /metrics here, and only here. Default: at --listen."`
	APITokens      string `name:"api-tokens" placeholder:"NAME:ROLE:SECRET,..." help:"Who may come in with a secret. ROLE is viewer (reads), editor (also changes news) or operator (everything). SECRET has 16 characters or more."`
	APITokensFile  string `name:"api-tokens-file" placeholder:"FILE" help:"A file that holds them, one on each line."`
	MaxConnections int    `default:"10" help:"The most connections to the database."`
	FourEyes       bool   `help:"Let nobody approve text that they wrote or changed."`
	Watch          bool   `help:"Reload the files of the tokens and of the client secret when they change, as SIGHUP does."`

	OIDC                 access.ProviderFlags `embed:"" prefix:"oidc-"`
	OIDCClientSecretFile string               `name:"oidc-client-secret-file" placeholder:"FILE" help:"A file that holds the client's secret."`

	program.Flags
}

const description = `Serves Presstime's console at /, its API at /v1, and the API's description at /openapi.json.

To begin, set PRESSTIME_DATABASE_URL and PRESSTIME_API_TOKENS. The --oidc flags let people sign in as themselves.`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills

	var cli flags
	program.Parse(&cli, "api", description).FatalIfErrorf(cli.run(ctx))
}

func (f *flags) run(ctx context.Context) error {
	reloads := program.Reloads(f.Watch)
	loadUsers, err := f.userLoader()
	if err != nil {
		return err
	}
	files := setting.Files{}
	users, err := loadUsers(files)
	if err != nil {
		return err
	}
	if f.MaxConnections < 1 {
		return errors.New("--max-connections must be at least 1")
	}
	db, err := f.Open()
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	forRequests := max(f.MaxConnections-1, 1) // the other is the watchdog's
	db.SetMaxOpenConns(forRequests)
	db.SetMaxIdleConns(forRequests)

	log, watch := f.Logger(), ops.NewMonitor(db, program.Version())
	db.LogTo(log)
	site := newSite(db, f.FourEyes, watch, log)
	endpoints, err := f.endpoints(site, watch)
	if err != nil {
		return err
	}
	return serve(ctx, endpoints, log, func(ctx context.Context) error {
		if err := engine.AwaitDatabase(ctx, log, func(ctx context.Context) error {
			if err := schema.Verify(ctx, db, f.Timezone); err != nil {
				return err
			}
			return site.open(ctx, users)
		}); err != nil {
			return err
		}
		watch.Ready()
		log.Info("started", "console", "http://"+endpoints[0].listener.Addr().String(), "version", program.Version(), "timezone", db.Zone.String())
		if users.Provider != nil {
			if err := users.Provider.Check(ctx); err != nil && ctx.Err() == nil {
				log.Warn("people cannot sign in until the provider answers", "error", err)
			}
		}
		setting.Follow(ctx, reloads, files, loadUsers, func(users access.Users, _ bool) error {
			site.admit(ctx, users)
			log.Info("configuration reloaded")
			return nil
		}, watch.WatchReloads(log))
		return nil
	})
}

// userLoader returns the function that reads who may come in, at the start and at each reload.
func (f *flags) userLoader() (func(setting.Files) (access.Users, error), error) {
	tokens, tokensErr := setting.NewSecret("api-tokens", f.APITokens, f.APITokensFile)
	secret, secretErr := setting.NewSecret("oidc-client-secret", f.OIDC.ClientSecret, f.OIDCClientSecretFile)
	return func(files setting.Files) (access.Users, error) {
		list, err := tokens.ReadInto(files)
		if err != nil {
			return access.Users{}, err
		}
		provider := f.OIDC
		if provider.ClientSecret, err = secret.ReadInto(files); err != nil {
			return access.Users{}, err
		}
		users, err := access.NewUsers(list, provider)
		if errors.Is(err, access.ErrNoUsers) && f.APITokensFile != "" { // the last token has been revoked, and readers need none
			return users, nil
		}
		return users, err
	}, errors.Join(tokensErr, secretErr)
}

// endpoints opens the ports. The first is the public one.
func (f *flags) endpoints(site *site, watch *ops.Monitor) ([]endpoint, error) {
	public, err := listen("--listen", f.Listen, site)
	if err != nil {
		return nil, err
	}
	if f.ProbeListen == "" {
		watch.Mount(site.ServeMux)
		return []endpoint{public}, nil
	}
	// The console would redirect to its sign-in page, which a probe of the wrong port takes for success.
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		site.Handle(path, http.NotFoundHandler())
	}
	mux := http.NewServeMux()
	watch.Mount(mux)
	probes, err := listen("--probe-listen", f.ProbeListen, mux)
	return []endpoint{public, probes}, err
}
