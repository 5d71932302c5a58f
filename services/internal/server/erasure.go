package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/services/internal/erasure"
)

func (s *Server) newEraser() *erasure.Eraser {
	stores := s.config.Stores
	return &erasure.Eraser{
		Env: s.Env, Ingest: s.Ingest, Dimensions: s.Dimensions, Speed: s.Speed, Batch: s.Batch, Warehouse: s.audit,
		Declared: s.declared, Settle: s.settleRemovals,
		Servers: erasure.Servers{Kafka: stores.Kafka != "", HDFS: stores.LakeIn("hdfs"), S3: stores.LakeIn("s3"), ClickHouse: stores.ClickHouse != "", Redis: stores.Redis != ""},
	}
}

func (s *Server) runErasures(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if s.eraser.Servers.Kafka && !s.eraser.Servers.Redis {
		running.Go(func() { s.eraser.PurgeOwnCache(ctx) })
	}
	if slices.Contains(s.config.Roles, "speed") || slices.Contains(s.config.Roles, "batch") {
		s.eraser.Run(ctx)
	}
}

func (s *Server) erasureRoutes() []api.Route {
	return []api.Route{
		{Method: http.MethodPost, Pattern: "/v1/erase", Access: api.Admin, Handle: s.postErase},
		{Method: http.MethodGet, Pattern: "/v1/erasures", Access: api.Admin, Handle: s.getErasures},
		{Method: http.MethodGet, Pattern: "/v1/erasures/{id}", Access: api.Admin, Handle: s.getErasure},
	}
}

func (s *Server) postErase(w http.ResponseWriter, r *http.Request) error {
	request, err := api.ReadJSON[erasure.Request](w, r)
	if err == nil && !request.DryRun {
		err = s.awaitDeployment(r.Context())
	}
	if err != nil {
		return err
	}
	record, err := s.eraser.Begin(r.Context(), request)
	if err == nil && !request.DryRun && !request.Background {
		if err = s.eraser.Wait(r.Context()); err == nil {
			record, err = s.eraser.Find(r.Context(), record.ID)
		}
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, record)
}

func (s *Server) getErasures(w http.ResponseWriter, r *http.Request) error {
	records, err := s.eraser.List(r.Context())
	if err != nil {
		return err
	}
	return api.WriteJSON(w, records)
}

func (s *Server) getErasure(w http.ResponseWriter, r *http.Request) error {
	record, err := s.eraser.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, record)
}
